//! What is to be simulated.

use anyhow::Result;

use super::globe::Point;
use super::options::Options;
use super::relief::Relief;

/// The gauges of the made-up planet, unless others are given.
const MADE_UP_GAUGES: [Point; 2] =
    [Point { latitude: 10.0, longitude: -130.0 }, Point { latitude: -20.0, longitude: -175.0 }];

/// A relief, with places that are known to lie in its water.
#[derive(Debug)]
pub struct Scenario {
    /// The land and the sea floor.
    pub relief: Relief,
    /// Where the wave starts.
    pub source: Point,
    /// Where its arrival is reported.
    pub gauges: Vec<Point>,
    /// How long it is followed.
    pub hours: f64,
}

impl Scenario {
    /// Loads and checks what the command line asks for.
    pub fn new(options: &Options) -> Result<Self> {
        let (relief, gauges) = match &options.relief {
            Some(path) => (Relief::read(path)?, options.gauges.clone()),
            None if options.gauges.is_empty() => (Relief::made_up(), MADE_UP_GAUGES.to_vec()),
            None => (Relief::made_up(), options.gauges.clone()),
        };
        relief.require_water("source", options.source)?;
        for &gauge in &gauges {
            relief.require_water("gauge", gauge)?;
        }
        Ok(Self { relief, source: options.source, gauges, hours: options.hours })
    }
}
