//! Great-circle distances between all pairs of places, in a 2-D group derived from the size that the device suggests.

use anyhow::ensure;
use clap::Parser;
use ka::prelude::*;

/// In kilometres.
const EARTH_RADIUS: f32 = 6371.0;

/// Great-circle distances between all pairs of random places.
#[derive(Parser)]
struct Options {
    /// How many places
    #[arg(default_value_t = 3000)]
    places: usize,
}

/// In radians.
#[derive(Clone, Copy, DeviceType)]
struct Place {
    latitude: f32,
    longitude: f32,
}

/// A place, with the part of the formula that needs no second one.
#[derive(Clone, Copy, DeviceType)]
struct Prepared {
    place: Place,
    cos_latitude: f32,
}

#[device]
impl Prepared {
    fn new(place: Place) -> Self {
        Self { place, cos_latitude: place.latitude.cos() }
    }

    fn distance_to(self, other: Self) -> f32 {
        let haversine = |angle: f32| (0.5 * angle).sin().powi(2);
        let east = self.cos_latitude * other.cos_latitude * haversine(self.place.longitude - other.place.longitude);
        2.0 * EARTH_RADIUS * (haversine(self.place.latitude - other.place.latitude) + east).min(1.0).sqrt().asin()
    }
}

/// The first column and the first row of a group prepare its places, once for all its items.
#[kernel(partial_groups)]
fn distances(item: Item<2>, out: &mut View<f32, 2>, places: &View<Place>) {
    let ([j, i], [row, column], [height, width]) = (item.global(), item.local(), item.group_shape());
    let (from, to) = (item.shared_uninit::<Prepared, 1>([height]), item.shared_uninit::<Prepared, 1>([width]));
    if column == 0 {
        from[row] = Prepared::new(places[j]);
    }
    if row == 0 {
        to[column] = Prepared::new(places[i]);
    }
    item.barrier();
    out[[j, i]] = from[row].distance_to(to[column]);
}

fn main() -> anyhow::Result<()> {
    let (count, device, mut random) = (Options::parse().places, Device::auto()?, fastrand::Rng::with_seed(1));
    let mut out = device.zeros([count, count])?;
    let mut place =
        |_| Place { latitude: (2.0 * random.f32() - 1.0).asin(), longitude: std::f32::consts::TAU * random.f32() };
    let on_host = Vec::from_iter((0..count).map(&mut place));
    let places = device.upload(&on_host)?;

    let kernel = device.compile([count, count], distances(&mut out, &places))?;
    // Rows of up to 32 items, and as many of them as the size allows. Shared memory follows from the shape.
    let config = kernel.launch_config_with(usize::MAX, |size| [size / size.min(32), size.min(32)])?;
    let kernel = kernel.launch([count, count].group(config.group), distances(&mut out, &places))?;

    let out = out.read()?;
    for [j, i] in out.region().indices().step_by(97) {
        let expected = Prepared::new(on_host[j as usize]).distance_to(Prepared::new(on_host[i as usize]));
        // Near the antipode the formula loses half of its digits.
        ensure!(
            (out[[j, i]] - expected).abs() < 10.0,
            "places {j} and {i} are {expected} km apart, not {}",
            out[[j, i]]
        );
    }
    let mean = out.as_slice().iter().map(|distance| f64::from(*distance)).sum::<f64>() / out.len().max(1) as f64;
    println!("{device}\ngroups of {:?}, {:?}", config.group, kernel.info());
    println!("{count} places are {mean:.0} km apart on average");
    Ok(())
}
