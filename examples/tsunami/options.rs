//! The command line.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;

use super::globe::Point;

const MOST_HOURS: f64 = 1000.0;

/// Follows a tsunami across an ocean, on the device that KA_DEVICE names or else the best one here.
#[derive(Debug, Parser)]
#[command(name = "tsunami")]
pub struct Options {
    /// A .npy file of heights in metres, negative at sea [default: a made-up planet]
    ///
    /// It holds a two-dimensional array of integers or floats that covers the globe in even steps. The rows run north
    /// from the South Pole and the columns east from Greenwich: of R rows and C columns, cell [j, i] is centred on
    /// latitude -90 + 180 (j + 0.5) / R and longitude 360 (i + 0.5) / C.
    #[arg(long, value_name = "FILE")]
    pub relief: Option<PathBuf>,

    /// Where the sea is lifted, in degrees north and east
    #[arg(long, value_name = "LAT,LON", allow_hyphen_values = true, default_value = "-39.5,-74.5")]
    pub source: Point,

    /// A place whose arrival time is printed; give as many as you like
    #[arg(long = "gauge", value_name = "LAT,LON", allow_hyphen_values = true)]
    pub gauges: Vec<Point>,

    /// How long to follow the wave
    #[arg(long, allow_hyphen_values = true, default_value = "20", value_parser = hours)]
    pub hours: f64,

    /// Where to write the map
    #[arg(long, value_name = "FILE", default_value = "tsunami.png", value_parser = png_path)]
    pub map: PathBuf,
}

fn hours(text: &str) -> Result<f64> {
    let hours = text.parse().unwrap_or(f64::NAN);
    ensure!(hours > 0.0 && hours <= MOST_HOURS, "expected a number above 0 and at most {MOST_HOURS}");
    Ok(hours)
}

/// Checked now, so that a slip costs neither a long run nor some other file.
fn png_path(text: &str) -> Result<PathBuf> {
    let path = PathBuf::from(text);
    ensure!(path.extension().is_some_and(|end| end.eq_ignore_ascii_case("png")), "expected a name that ends in .png");
    if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    }
    Ok(path)
}
