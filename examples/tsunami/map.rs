//! The map: colours for the wave's height, and lines for its arrival.

use std::collections::BTreeMap;

use ka::Region;

use super::canvas::{Canvas, Colour, mix, text_width};
use super::globe::{Grid, Point};
use super::model::{NOTICEABLE, Records};
use super::relief::WALL;
use super::scenario::Scenario;

const PIXELS_A_DEGREE: f64 = 3.5;
const WIDTH: isize = (360.0 * PIXELS_A_DEGREE) as isize;
const HEIGHT: isize = (2.0 * WALL * PIXELS_A_DEGREE) as isize;
const LEGEND_HEIGHT: isize = 56;

const NIGHT: Colour = [10, 14, 30];
const CALM: Colour = [16, 26, 54];
const COAST: Colour = [214, 218, 214];
const LOWLAND: Colour = [88, 96, 100];
const HIGHLAND: Colour = [168, 172, 168];
const WHITE: Colour = [255, 255, 255];
const SOURCE: Colour = [130, 255, 110];
const GAUGE: Colour = [110, 225, 255];

/// The powers of ten that the colours span, from the least height that counts.
const DECADES: f64 = 2.5;
const BANDS: f64 = 40.0;

/// Draws what the cells have seen.
pub fn draw(scenario: &Scenario, records: &Records) -> Canvas {
    let map = Map::new(scenario, records);
    let mut canvas = Canvas::new([HEIGHT + LEGEND_HEIGHT, WIDTH], NIGHT);
    for pixel in pixels() {
        canvas.blend(pixel, map.colour(pixel), 1.0);
    }
    map.draw_arrivals(&mut canvas);
    map.draw_places(&mut canvas);
    map.draw_legend(&mut canvas);
    canvas
}

struct Map<'a> {
    scenario: &'a Scenario,
    records: &'a Records,
    grid: Grid,
    /// The longitude of the left edge.
    west: f64,
    /// The hours from one line to the next.
    interval: f64,
}

impl<'a> Map<'a> {
    /// Centres the map on the water that the wave has reached.
    fn new(scenario: &'a Scenario, records: &'a Records) -> Self {
        let grid = scenario.relief.grid;
        let (mut sines, mut cosines, mut latest) = (0.0, 0.0, 0.0_f64);
        for (cell, hours) in grid.region().indices().filter_map(|cell| Some((cell, records.arrival(cell)?))) {
            let (sine, cosine) = grid.centre(cell).longitude.to_radians().sin_cos();
            (sines, cosines, latest) = (sines + sine, cosines + cosine, latest.max(hours));
        }
        let interval = [0.5, 1.0, 2.0, 3.0, 6.0].into_iter().find(|hours| latest / hours < 14.0).unwrap_or(12.0);
        Self { scenario, records, grid, west: f64::atan2(sines, cosines).to_degrees() - 180.0, interval }
    }

    fn point(&self, [y, x]: [isize; 2]) -> Point {
        let degrees = |pixel| (pixel as f64 + 0.5) / PIXELS_A_DEGREE;
        Point { latitude: WALL - degrees(y), longitude: self.west + degrees(x) }
    }

    fn pixel(&self, point: Point) -> [isize; 2] {
        let degrees = [WALL - point.latitude, (point.longitude - self.west).rem_euclid(360.0)];
        degrees.map(|degrees| (degrees * PIXELS_A_DEGREE) as isize)
    }

    /// A field at a pixel, interpolated between those of the four nearest cells that have a value.
    fn sample(&self, pixel: [isize; 2], field: impl Fn([isize; 2]) -> Option<f64>) -> Option<f64> {
        let [y, x] = self.grid.coordinates(self.point(pixel)).map(|coordinate| coordinate - 0.5);
        let (mut sum, mut weights) = (0.0, 0.0);
        for [j, i] in Region::new([2, 2]).offset([y.floor() as isize, x.floor() as isize]).indices() {
            if let Some(value) = field(self.grid.wrapped([j, i])) {
                let weight = (1.0 - (y - j as f64).abs()) * (1.0 - (x - i as f64).abs());
                (sum, weights) = (sum + weight * value, weights + weight);
            }
        }
        (weights > 0.0).then(|| sum / weights)
    }

    fn is_land(&self, pixel: [isize; 2]) -> bool {
        self.sample(pixel, |cell| Some(f64::from(self.scenario.relief.height(cell) >= 0.0))) >= Some(0.5)
    }

    fn colour(&self, pixel @ [y, x]: [isize; 2]) -> Colour {
        let relief = &self.scenario.relief;
        if !self.is_land(pixel) {
            let peak = self.sample(pixel, |cell| (relief.depth(cell) > 0.0).then(|| self.records.peak(cell)));
            return peak.map_or(CALM, |metres| wave_colour((metres / NOTICEABLE).log10() / DECADES));
        }
        let height = self.sample(pixel, |cell| Some(relief.height(cell).max(0.0))).unwrap_or(0.0);
        let ground = mix(LOWLAND, HIGHLAND, (height.sqrt() / 10.0).floor() / 7.0);
        let is_inland = [[y - 1, x], [y + 1, x], [y, x - 1], [y, x + 1]].into_iter().all(|next| self.is_land(next));
        if is_inland { ground } else { mix(ground, COAST, 0.6) }
    }

    /// The line that passes through a pixel, counted from the source, and how much of the pixel it covers.
    fn line_at(&self, pixel @ [y, x]: [isize; 2]) -> Option<(u32, f64)> {
        let level = |pixel| Some(self.sample(pixel, |cell| self.records.arrival(cell))? / self.interval);
        let here = level(pixel)?;
        let slope = (level([y + 1, x])? - level([y - 1, x])?).hypot(level([y, x + 1])? - level([y, x - 1])?) / 2.0;
        let cover = 1.0 - (here - here.round()).abs() / slope;
        let is_passed = here > 0.5 && here.round() * self.interval < self.scenario.hours;
        // Where the time jumps, as behind an island, lines would run together.
        (is_passed && cover > 0.0 && slope < 0.2 && !self.is_land(pixel)).then(|| (here.round() as u32, cover))
    }

    fn draw_arrivals(&self, canvas: &mut Canvas) {
        let mut lines = BTreeMap::<u32, Vec<[isize; 2]>>::new();
        for (pixel, (line, cover)) in pixels().filter_map(|pixel| Some((pixel, self.line_at(pixel)?))) {
            canvas.blend(pixel, WHITE, 0.75 * (cover * 4.0).round() / 4.0);
            lines.entry(line).or_default().push(pixel);
        }
        // Each label goes as near to the middle of the map as it can, clear of the others and of the places.
        let places = self.scenario.gauges.iter().chain([&self.scenario.source]);
        let mut taken = Vec::from_iter(places.map(|&place| self.pixel(place)).flat_map(|[y, x]| [[y, x], [y, x + 45]]));
        for (line, pixels) in lines {
            let is_clear = |&[y, x]: &[isize; 2]| taken.iter().all(|[v, u]| (y - v).abs() > 20 || (x - u).abs() > 44);
            let off_centre = |&[y, x]: &[isize; 2]| 9 * (y - HEIGHT / 2).pow(2) + (x - WIDTH / 2).pow(2);
            if let Some([y, x]) = pixels.into_iter().filter(is_clear).min_by_key(off_centre) {
                let text = format!("{} h", f64::from(line) * self.interval);
                canvas.label([y, x - text_width(&text) / 2], &text, WHITE, NIGHT);
                taken.push([y, x]);
            }
        }
    }

    fn draw_places(&self, canvas: &mut Canvas) {
        mark(canvas, self.pixel(self.scenario.source), SOURCE, "source");
        for &gauge in &self.scenario.gauges {
            let text = self.records.arrival_at(gauge).map_or("not reached".to_owned(), |hours| format!("{hours:.2} h"));
            mark(canvas, self.pixel(gauge), GAUGE, &text);
        }
    }

    fn draw_legend(&self, canvas: &mut Canvas) {
        let (y, left, length) = (HEIGHT + 20, 190, 360);
        canvas.text([y, 20], "Greatest wave height", WHITE);
        for [dy, dx] in Region::new([14, length as usize]).indices() {
            canvas.blend([y - 7 + dy, left + dx], wave_colour(dx as f64 / length as f64), 1.0);
        }
        for centimetres in [1, 3, 10, 30, 100, 300] {
            let (x, text) = (f64::from(centimetres).log10() / DECADES * length as f64, format!("{centimetres} cm"));
            canvas.text([y + 20, left + x as isize - text_width(&text) / 2], &text, COAST);
        }
        let lines = format!("Lines: first arrival, every {} h for {} h", self.interval, self.scenario.hours);
        canvas.text([y, left + length + 70], &lines, WHITE);
        mark(canvas, [y, WIDTH - 260], SOURCE, "source");
        mark(canvas, [y, WIDTH - 170], GAUGE, "arrival at a gauge");
    }
}

fn pixels() -> impl Iterator<Item = [isize; 2]> {
    Region::new([HEIGHT as usize, WIDTH as usize]).indices()
}

/// The colour at a share of the legend's length.
fn wave_colour(share: f64) -> Colour {
    if share < 0.0 {
        return CALM;
    }
    let band = (share * BANDS).floor().min(BANDS - 1.0);
    colorous::INFERNO.eval_continuous(0.12 + 0.88 * band / (BANDS - 1.0)).as_array()
}

fn mark(canvas: &mut Canvas, at @ [y, x]: [isize; 2], colour: Colour, text: &str) {
    canvas.label([y, x + 13], text, colour, NIGHT);
    canvas.disc(at, 6, NIGHT);
    canvas.disc(at, 4, colour);
}
