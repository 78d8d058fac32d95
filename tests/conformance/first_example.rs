//! The three launch features together, on a stencil.

use ka::prelude::*;

use crate::devices::{is_exact, on_each_device};

#[device]
fn laplacian<T: Float>(u: &View<T, 2>, [j, i]: [isize; 2]) -> T {
    u[[j, i - 1]] + u[[j, i + 1]] + u[[j - 1, i]] + u[[j + 1, i]] - T::of(4.0) * u[[j, i]]
}

#[kernel]
fn diffuse<T: Float>(item: Item<2>, next: &mut View<T, 2>, now: &View<T, 2>, rate: T) {
    let at = item.global();
    next[at] = now[at] + rate * laplacian(now, at);
}

#[test]
fn one_kernel_runs_on_every_kind_of_space() {
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<f32> = (0..66 * 66).map(|_| random.f32()).collect();
    let host = View::from_shaped([66, 66], &values).unwrap().with_origin([-1, -1]);
    let wet = [[0, 0], [5, 7], [63, 2]];
    on_each_device(|device| {
        let now = device.upload_shaped([66, 66], &values)?.with_origin([-1, -1]);
        let mut next = device.zeros::<f32, 2>([66, 66])?.with_origin([-1, -1]);
        let check = |next: &mut View<f32, 2>, is_covered: &dyn Fn([isize; 2]) -> bool| {
            let found = next.read()?;
            for at in (-1..65).flat_map(|j| (-1..65).map(move |i| [j, i])) {
                let expected = if is_covered(at) { host[at] + 0.1 * laplacian(&host, at) } else { 0.0 };
                let tolerance = if is_exact(device) { 0.0 } else { 1e-6 };
                assert!((found[at] - expected).abs() <= tolerance, "{} is not {expected} at {at:?}", found[at]);
            }
            next.fill(0.0)
        };
        let interior = |at: [isize; 2]| at.iter().all(|index| (0..64).contains(index));

        device.launch([64, 64], diffuse(&mut next, &now, 0.1))?;
        check(&mut next, &interior)?;
        device.launch([0..64, 32..64], diffuse(&mut next, &now, 0.1))?;
        check(&mut next, &|at| interior(at) && at[1] >= 32)?;
        device.launch(Region::new([3, 3]).offset([5, 7]).group([2, 2]), diffuse(&mut next, &now, 0.1))?;
        check(&mut next, &|[j, i]| (5..8).contains(&j) && (7..10).contains(&i))?;
        device.launch(&device.index_list(&wet)?, diffuse(&mut next, &now, 0.1))?;
        check(&mut next, &|at| wet.contains(&at))?;

        let kernel = device.compile([64, 64], diffuse(&mut next, &now, 0.1))?;
        check(&mut next, &|_| false)?;
        kernel.launch([64, 64].group(kernel.launch_config()?.group), diffuse(&mut next, &now, 0.1))?;
        check(&mut next, &interior)
    });
}
