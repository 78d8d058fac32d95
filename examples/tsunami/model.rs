//! Linear shallow water on a sphere.
//!
//! The grid is staggered: each cell holds the height of the sea's surface, and the flows through its west and south
//! faces. A step first lets the slopes drive the flows, and then lets the new flows move the surface. Both kernels run
//! over a list of the wet cells, so land costs nothing.

use ka::prelude::*;
use ka::{HostCopy, Result};

use super::globe::{Grid, Point};
use super::relief::Relief;

/// In metres a second squared.
pub const GRAVITY: f64 = 9.81;
/// The height in metres of the hump that starts the wave.
pub const HUMP_HEIGHT: f64 = 5.0;
/// The metres over which the hump falls by a factor of e.
pub const HUMP_RADIUS: f64 = 200_000.0;
/// The wave has arrived when the surface has moved by this many metres.
pub const NOTICEABLE: f64 = 0.01;
/// In seconds. A fine grid or a deep sea gets a shorter step.
const LONGEST_STEP: f64 = 20.0;

/// What a step needs to know of the cells in one row, whose shape depends on their latitude.
#[derive(Clone, Copy, DeviceType)]
struct Row {
    /// A west face's length over the distance between its two cells, times gravity and the time step.
    west: f64,
    /// The same for a south face.
    south: f64,
    /// The time step over a cell's area.
    rise: f64,
}

/// Cubic metres a second into each cell.
#[derive(DeviceType)]
struct Flow {
    from_west: Array<f64, 2>,
    from_south: Array<f64, 2>,
}

/// Lifts the sea around the source.
#[kernel]
fn lift(item: Item<2>, surface: &mut View<f64, 2>, grid: Grid, source: Point) {
    let at = item.global();
    let distance = grid.centre(at).distance_to(source);
    surface[at] = HUMP_HEIGHT * (-(distance / HUMP_RADIUS).powi(2)).exp();
}

/// Water speeds up downhill. A face is as deep as the shallower of its cells, so nothing flows through a coast.
#[kernel]
fn accelerate(item: Item<2>, flow: &mut Flow, surface: &View<f64, 2>, depth: &View<f64, 2>, rows: &View<Row>) {
    let at @ [j, i] = item.global();
    let push_from = |other: [isize; 2]| depth[at].min(depth[other]) * (surface[other] - surface[at]);
    flow.from_west[at] += rows[j].west * push_from([j, i - 1]);
    flow.from_south[at] += rows[j].south * push_from([j - 1, i]);
}

/// The surface rises by what flows in.
#[kernel]
fn rise(item: Item<2>, surface: &mut View<f64, 2>, watch: &mut Watch, flow: &Flow, rows: &View<Row>, hours: f32) {
    let at @ [j, i] = item.global();
    let inflow = flow.from_west[at] - flow.from_west[[j, i + 1]] + flow.from_south[at] - flow.from_south[[j + 1, i]];
    surface[at] += rows[j].rise * inflow;
    watch.observe(at, surface[at], hours);
}

/// Fills a halo from the other side of the globe, `shift` columns away.
#[kernel]
fn wrap(item: Item<2>, field: &mut View<f64, 2>, shift: isize) {
    let [j, i] = item.global();
    field[[j, i]] = field[[j, i + shift]];
}

/// What each cell remembers of the wave.
#[derive(DeviceType)]
struct Watch {
    peak: Array<f32, 2>,
    arrival: Array<f32, 2>,
}

#[device]
impl Watch {
    fn observe(&mut self, at: [isize; 2], surface: f64, hours: f32) {
        let (height, peak) = (surface.abs() as f32, self.peak[at]);
        if height > peak {
            self.peak[at] = height;
            if peak < NOTICEABLE as f32 && height >= NOTICEABLE as f32 {
                self.arrival[at] = hours;
            }
        }
    }
}

/// A wave on its way, on a device.
pub struct Tsunami {
    grid: Grid,
    time_step: f64,
    seconds: f64,

    wet: IndexList<2>,
    west_halo: Region<2>,
    east_halo: Region<2>,

    rows: Array<Row>,
    depth: Array<f64, 2>,
    surface: Array<f64, 2>,
    flow: Flow,
    watch: Watch,

    accelerate: Kernel<accelerate, 2>,
    rise: Kernel<rise, 2>,
    wrap: Kernel<wrap, 2>,
}

impl Tsunami {
    /// Lifts the sea at the source, and compiles the kernels that will move it.
    pub fn new(device: &Device, relief: &Relief, source: Point) -> Result<Self> {
        let (grid, time_step) = (relief.grid, stable_step(relief));
        let wet = Vec::from_iter(grid.region().indices().filter(|&cell| relief.depth(cell) > 0.0));
        let wet = device.index_list(&wet)?;

        // Each field has one more column at either end, and the indices of its cells still start at zero.
        let [height, width] = grid.region().shape();
        let west_halo = Region::new([height, 1]).offset([0, -1]);
        let east_halo = Region::new([height, 1]).offset([0, grid.columns]);
        let with_halo = Region::new([height, width + 2]).offset([0, -1]);
        let field = || device.zeros_over(with_halo);

        let rows = device.upload(&Vec::from_iter((0..grid.rows).map(|j| Row::new(grid, j, time_step))))?;
        let depth = device.tabulate(with_halo, |cell| relief.depth(cell))?;
        let mut surface = field()?;
        let mut flow = Flow { from_west: field()?, from_south: field()? };
        let mut watch = Watch { peak: device.zeros_over(with_halo)?, arrival: device.zeros_over(with_halo)? };
        device.launch(&wet, lift(&mut surface, grid, source))?;

        let accelerate = device.compile(&wet, accelerate(&mut flow, &surface, &depth, &rows))?;
        let rise = device.compile(&wet, rise(&mut surface, &mut watch, &flow, &rows, 0.0))?;
        let wrap = device.compile(west_halo, wrap(&mut surface, grid.columns))?;

        let seconds = 0.0;
        Ok(Self {
            grid,
            time_step,
            seconds,
            wet,
            west_halo,
            east_halo,
            rows,
            depth,
            surface,
            flow,
            watch,
            accelerate,
            rise,
            wrap,
        })
    }

    /// Moves on by one time step.
    pub fn step(&mut self) -> Result<()> {
        self.seconds += self.time_step;
        let hours = (self.seconds / 3600.0) as f32;
        let Self { grid, wet, rows, depth, surface, flow, watch, .. } = self;

        self.wrap.launch(self.west_halo, wrap(surface, grid.columns))?;
        self.accelerate.launch(&*wet, accelerate(flow, surface, depth, rows))?;
        self.wrap.launch(self.east_halo, wrap(&mut flow.from_west, -grid.columns))?;
        self.rise.launch(&*wet, rise(surface, watch, flow, rows, hours))?;
        Ok(())
    }

    /// The seconds that a step covers.
    pub fn time_step(&self) -> f64 {
        self.time_step
    }

    /// The fewest steps that cover this many hours.
    pub fn steps_in(&self, hours: f64) -> u64 {
        (hours * 3600.0 / self.time_step).ceil() as u64
    }

    /// How many cells a step updates.
    pub fn wet_cells(&self) -> usize {
        self.wet.len()
    }

    /// The cubic metres of water above sea level, which no step should change.
    pub fn volume(&self) -> Result<f64> {
        let (grid, surface) = (self.grid, self.surface.read()?);
        Ok(grid.region().indices().map(|cell| surface[cell] * grid.dx(grid.centre(cell).latitude) * grid.dy()).sum())
    }

    /// Fetches what the cells have seen so far.
    pub fn records(&self) -> Result<Records> {
        Ok(Records { grid: self.grid, peak: self.watch.peak.read()?, arrival: self.watch.arrival.read()? })
    }
}

impl Row {
    fn new(grid: Grid, j: isize, time_step: f64) -> Self {
        let [below, middle] = [j - 1, j].map(|row| grid.centre([row, 0]).latitude);
        let (dx, dy, south_face) = (grid.dx(middle), grid.dy(), grid.dx(below.midpoint(middle)));
        let pull = GRAVITY * time_step;
        Self { west: pull * dy / dx, south: pull * south_face / dy, rise: time_step / (dx * dy) }
    }
}

/// A time step in which no wave outruns a cell: the condition of Courant, Friedrichs and Lewy, with a margin.
fn stable_step(relief: &Relief) -> f64 {
    let grid = relief.grid;
    let limit = |cell| {
        let speed = (GRAVITY * relief.depth(cell)).sqrt();
        let cells_a_metre = grid.dx(grid.centre(cell).latitude).recip().hypot(grid.dy().recip());
        0.9 / (speed * cells_a_metre)
    };
    grid.region().indices().filter(|&cell| relief.depth(cell) > 0.0).map(limit).fold(LONGEST_STEP, f64::min)
}

/// What each cell has seen of the wave, on the host.
pub struct Records {
    grid: Grid,
    peak: HostCopy<f32, 2>,
    arrival: HostCopy<f32, 2>,
}

impl Records {
    /// The farthest that a cell's surface has moved, in metres.
    pub fn peak(&self, cell: [isize; 2]) -> f64 {
        self.peak[cell].into()
    }

    /// The hours that the wave took to reach a cell, if it did.
    pub fn arrival(&self, cell: [isize; 2]) -> Option<f64> {
        (self.arrival[cell] > 0.0).then(|| self.arrival[cell].into())
    }

    /// The same for the cell that holds a place.
    pub fn arrival_at(&self, point: Point) -> Option<f64> {
        self.arrival(self.grid.cell(point))
    }
}
