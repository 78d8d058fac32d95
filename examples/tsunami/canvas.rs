//! Pixels, discs and text.

use std::path::Path;

use anyhow::Result;
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

/// Red, green and blue.
pub type Colour = [u8; 3];

/// The pixels from one letter to the next.
pub const LETTER_WIDTH: isize = get_raster_width(FontWeight::Regular, RasterHeight::Size16) as isize;
/// The pixels from one line to the next.
pub const LETTER_HEIGHT: isize = RasterHeight::Size16.val() as isize;

/// A picture. Positions are `[y, x]` from the top left, and what falls outside is dropped.
pub struct Canvas {
    height: isize,
    width: isize,
    pixels: Vec<Colour>,
}

impl Canvas {
    /// A picture of one colour.
    pub fn new([height, width]: [isize; 2], colour: Colour) -> Self {
        Self { height, width, pixels: vec![colour; (height * width) as usize] }
    }

    /// Paints a pixel over, fully at an opacity of one.
    pub fn blend(&mut self, [y, x]: [isize; 2], colour: Colour, opacity: f64) {
        if (0..self.height).contains(&y) && (0..self.width).contains(&x) {
            let pixel = &mut self.pixels[(y * self.width + x) as usize];
            *pixel = mix(*pixel, colour, opacity);
        }
    }

    /// Paints a disc with a smooth edge.
    pub fn disc(&mut self, [y, x]: [isize; 2], radius: isize, colour: Colour) {
        for dy in -radius..=radius {
            for dx in -radius..=radius {
                self.blend([y + dy, x + dx], colour, radius as f64 + 0.5 - (dy as f64).hypot(dx as f64));
            }
        }
    }

    /// Writes a line that starts at `x` and is centred on `y`.
    pub fn text(&mut self, [y, x]: [isize; 2], text: &str, colour: Colour) {
        let letters = text.chars().filter_map(|letter| get_raster(letter, FontWeight::Regular, RasterHeight::Size16));
        for (letter, left) in letters.zip((x..).step_by(LETTER_WIDTH as usize)) {
            for (row, y) in letter.rows().zip(y - LETTER_HEIGHT / 2..) {
                for (&ink, x) in row.iter().zip(left..) {
                    self.blend([y, x], colour, f64::from(ink) / 200.0);
                }
            }
        }
    }

    /// As [`text`](Self::text), on a plate that keeps it legible, and moved sideways to fit.
    pub fn label(&mut self, [y, x]: [isize; 2], text: &str, colour: Colour, plate: Colour) {
        let width = text_width(text);
        let x = x.min(self.width - width - 3).max(3);
        for y in y - LETTER_HEIGHT / 2..y + LETTER_HEIGHT / 2 {
            for x in x - 3..x + width + 3 {
                self.blend([y, x], plate, 0.7);
            }
        }
        self.text([y, x], text, colour);
    }

    /// Writes a PNG file.
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        // Bands of flat colour pack best as they are.
        encoder.set_filter(png::Filter::NoFilter);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        writer.finish()?;
        Ok(std::fs::write(path, bytes)?)
    }
}

/// The pixels that a line of text takes.
pub fn text_width(text: &str) -> isize {
    text.chars().count() as isize * LETTER_WIDTH
}

/// The colour that lies a share of the way from one to another.
pub fn mix(from: Colour, to: Colour, share: f64) -> Colour {
    let share = share.clamp(0.0, 1.0);
    std::array::from_fn(|n| (f64::from(from[n]) * (1.0 - share) + f64::from(to[n]) * share).round() as u8)
}
