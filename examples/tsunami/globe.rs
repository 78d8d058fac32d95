//! Places on the Earth, and the grid that covers it.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use ka::prelude::*;

/// The Earth's radius in metres.
pub const RADIUS: f64 = 6_371_000.0;

/// A place on the Earth.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Point {
    /// Degrees north.
    pub latitude: f64,
    /// Degrees east.
    pub longitude: f64,
}

#[device]
impl Point {
    /// The metres along a great circle to another place.
    pub fn distance_to(self, other: Self) -> f64 {
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let narrowing = self.latitude.to_radians().cos() * other.latitude.to_radians().cos();
        let chord = haversine(other.latitude - self.latitude) + narrowing * haversine(other.longitude - self.longitude);
        2.0 * RADIUS * chord.sqrt().min(1.0).asin()
    }
}

impl FromStr for Point {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |part: &str| part.trim().parse::<f64>().ok();
        let (latitude, longitude) = text
            .split_once(',')
            .and_then(|(north, east)| number(north).zip(number(east)))
            .context("expected a latitude and a longitude in degrees, such as -39.5,-74.5")?;
        ensure!((-90.0..=90.0).contains(&latitude), "the latitude comes first, and lies from -90 to 90");
        ensure!((-180.0..=360.0).contains(&longitude), "a longitude lies from -180 to 360");
        Ok(Self { latitude, longitude })
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.latitude, self.longitude)
    }
}

/// Cells that cover the globe in even steps of latitude and longitude.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
pub struct Grid {
    /// How many lie from the South Pole to the North Pole.
    pub rows: isize,
    /// How many lie around the globe, eastward from Greenwich.
    pub columns: isize,
}

#[device]
impl Grid {
    /// The middle of a cell.
    pub fn centre(self, [j, i]: [isize; 2]) -> Point {
        Point {
            latitude: -90.0 + 180.0 * (j as f64 + 0.5) / self.rows as f64,
            longitude: 360.0 * (i as f64 + 0.5) / self.columns as f64,
        }
    }
}

impl Grid {
    /// All the cells.
    pub fn region(self) -> Region<2> {
        Region::new([self.rows as usize, self.columns as usize])
    }

    /// Where a place lies, in rows and columns with their fractions.
    pub fn coordinates(self, point: Point) -> [f64; 2] {
        let turns = point.longitude.rem_euclid(360.0) / 360.0;
        [(point.latitude + 90.0) / 180.0 * self.rows as f64, turns * self.columns as f64]
    }

    /// The cell that holds a place.
    pub fn cell(self, point: Point) -> [isize; 2] {
        self.wrapped(self.coordinates(point).map(|coordinate| coordinate as isize))
    }

    /// The cell that an index past the grid's edge stands for.
    pub fn wrapped(self, [j, i]: [isize; 2]) -> [isize; 2] {
        [j.clamp(0, self.rows - 1), i.rem_euclid(self.columns)]
    }

    /// The metres from one row to the next.
    pub fn dy(self) -> f64 {
        std::f64::consts::PI * RADIUS / self.rows as f64
    }

    /// The metres from one column to the next, at a latitude.
    pub fn dx(self, latitude: f64) -> f64 {
        std::f64::consts::TAU * RADIUS * latitude.to_radians().cos() / self.columns as f64
    }
}
