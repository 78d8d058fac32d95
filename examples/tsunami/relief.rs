//! The height of the land and the sea floor: read from a file, or made up.

use std::f64::consts::TAU;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, NpyFile, TypeChar};

use super::globe::{Grid, Point};

/// The latitude of the walls that close the ocean to the north and south, where cells grow too narrow.
pub const WALL: f64 = 70.0;
/// A height past this many metres marks missing data, or is in other units.
const HIGHEST: f64 = 20_000.0;
/// With fewer rows, the walls would lie beyond the first and the last.
const FEWEST_CELLS: u64 = 5;

/// Metres above sea level, for each cell of a grid.
#[derive(Debug, PartialEq)]
pub struct Relief {
    /// The cells.
    pub grid: Grid,
    heights: Vec<f64>,
}

impl Relief {
    /// The relief with the height that a function gives for each cell.
    pub fn from_fn(grid: Grid, height: impl Fn([isize; 2]) -> f64) -> Self {
        Self { grid, heights: grid.region().indices().map(height).collect() }
    }

    /// Reads a file that NumPy saved.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::from_npy(&std::fs::read(path)?);
        read().with_context(|| format!("cannot read the relief from {}", path.display()))
    }

    /// Decodes the bytes of such a file.
    pub fn from_npy(bytes: &[u8]) -> Result<Self> {
        let file = NpyFile::new(bytes).context("it is not a .npy file")?;
        let (&[rows, columns], &[row_stride, column_stride]) = (file.shape(), file.strides()) else {
            bail!("its array has the shape {:?}, but needs two axes: latitude and longitude", file.shape());
        };
        ensure!(rows.min(columns) >= FEWEST_CELLS, "{rows} x {columns} cells are too few to cover the globe");
        let values = numbers(file)?;
        ensure!(
            rows.checked_mul(columns) == Some(values.len() as u64),
            "it lacks some of its {rows} x {columns} cells"
        );

        let grid = Grid { rows: rows as isize, columns: columns as isize };
        let relief = Self::from_fn(grid, |[j, i]| values[(j as u64 * row_stride + i as u64 * column_stride) as usize]);
        for cell in grid.region().indices() {
            let height = relief.height(cell);
            ensure!(height.abs() <= HIGHEST, "cell {cell:?} holds {height:?}, which is not a height in metres");
        }
        Ok(relief)
    }

    /// A planet of random hills and hollows, with a wide ocean where the Pacific would be.
    pub fn made_up() -> Self {
        let mut random = fastrand::Rng::with_seed(1960);
        // Plane waves through the globe leave no seam on its surface. The shorter a wave, the lower.
        let waves = Vec::from_iter((0..48).map(|n| {
            let number = 3.0 * 1.065_f64.powi(n);
            let latitude = (2.0 * random.f64() - 1.0).asin().to_degrees();
            let heading = direction(Point { latitude, longitude: 360.0 * random.f64() });
            (heading.map(|part| number * part), TAU * random.f64(), 2600.0 / number.powf(0.85))
        }));
        let ocean = direction(Point { latitude: -15.0, longitude: -125.0 });

        let grid = Grid { rows: 360, columns: 720 };
        Self::from_fn(grid, |cell| {
            let up = direction(grid.centre(cell));
            let hills: f64 = waves.iter().map(|&(wave, phase, size)| size * (dot(wave, up) + phase).sin()).sum();
            let height = hills - 1300.0 - 2000.0 * dot(ocean, up);
            // Coasts drop steeply to a plain, as the Earth's do.
            if height < 0.0 { 5500.0 * (height / 2500.0).tanh() } else { height }
        })
    }

    /// The height of a cell.
    pub fn height(&self, cell: [isize; 2]) -> f64 {
        let [j, i] = self.grid.wrapped(cell);
        self.heights[(j * self.grid.columns + i) as usize]
    }

    /// The depth of the water in a cell: zero on land and beyond the walls.
    pub fn depth(&self, cell: [isize; 2]) -> f64 {
        if self.grid.centre(cell).latitude.abs() < WALL { (-self.height(cell)).max(0.0) } else { 0.0 }
    }

    /// Checks that a place lies in the model's water.
    pub fn require_water(&self, name: &str, point: Point) -> Result<()> {
        let cell = self.grid.cell(point);
        let latitude = point.latitude.abs().max(self.grid.centre(cell).latitude.abs());
        ensure!(latitude < WALL, "the {name} at {point} is outside the walls at {WALL} degrees north and south");
        let height = self.height(cell);
        ensure!(height < 0.0, "the {name} at {point} is on land, {height:.0} m above the sea; move it offshore");
        Ok(())
    }
}

/// The file's values in the order stored, whatever their type and byte order.
fn numbers(file: NpyFile<&[u8]>) -> Result<Vec<f64>> {
    fn widened<T: npyz::Deserialize>(file: NpyFile<&[u8]>, widen: fn(T) -> f64) -> io::Result<Vec<f64>> {
        Ok(file.into_vec()?.into_iter().map(widen).collect())
    }
    let DType::Plain(ty) = file.dtype() else { bail!("it holds records, not plain numbers") };
    let values = match (ty.type_char(), ty.size_field()) {
        (TypeChar::Int, 1) => widened::<i8>(file, f64::from),
        (TypeChar::Int, 2) => widened::<i16>(file, f64::from),
        (TypeChar::Int, 4) => widened::<i32>(file, f64::from),
        (TypeChar::Int, 8) => widened::<i64>(file, |value| value as f64),
        (TypeChar::Float, 2) => widened::<npyz::half::f16>(file, f64::from),
        (TypeChar::Float, 4) => widened::<f32>(file, f64::from),
        (TypeChar::Float, 8) => file.into_vec(),
        (TypeChar::Uint, _) => bail!("its type {ty} is unsigned, so nothing in it lies below sea level"),
        _ => bail!("its type {ty} is not an integer or a float of up to 64 bits; save `array.astype(float)`"),
    };
    values.context("it is cut short")
}

/// The unit vector from the Earth's centre to a place.
fn direction(point: Point) -> [f64; 3] {
    let (north, east) = (point.latitude.to_radians(), point.longitude.to_radians());
    [north.cos() * east.cos(), north.cos() * east.sin(), north.sin()]
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}
