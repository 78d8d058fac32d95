//! Choosing a group shape by timing.

use ka::ErrorKind::Fault;
use ka::prelude::*;

use crate::devices::on_each_device;
use crate::same::assert_error;

#[kernel]
fn count(item: Item<2>, counts: &mut View<i32, 2>, shape: &mut View<[isize; 2], 0>, most: isize) {
    assert!(item.group_size() <= most, "too large");
    counts[item.global()] += 1;
    if item.position() == 0 {
        shape[[0; 0]] = item.group_shape();
    }
}

#[test]
fn tuning_changes_no_array_and_later_launches_use_its_group() {
    on_each_device(|device| {
        let (mut counts, mut shape) = (device.zeros([8, 40])?, device.zeros([])?);
        let mut unwritten = device.uninit([])?;
        device
            .compile([8, 40], count(&mut counts, &mut shape, 32))?
            .tune([8, 40], count(&mut counts, &mut unwritten, 32))?;
        let kernel = device.compile([8, 40], count(&mut counts, &mut shape, 32))?;
        assert_eq!(kernel.tuned_group(), None);
        // Every larger group faults, the runtime's own choice among them.
        let tuned = kernel.tune([8, 40], count(&mut counts, &mut shape, 32))?;
        let group = tuned.tuned_group().unwrap();
        assert_eq!((group[0] * group[1], counts.to_vec()?, shape.to_vec()?), (32, vec![0; 320], vec![[0; 2]]));
        device.synchronize()?;

        let again = tuned.launch([4, 40], count(&mut counts, &mut shape, 32))?;
        assert_eq!((shape.to_vec()?, again.tuned_group()), (vec![group.map(|size| size as isize)], Some(group)));
        tuned.launch([4, 40].group([2, 2]), count(&mut counts, &mut shape, 32))?;
        assert_eq!((shape.to_vec()?, counts.get([3, 39])?), (vec![[2, 2]], 2));
        assert_error(kernel.tune([8, 40], count(&mut counts, &mut shape, 0)), Fault, &["too large"]);
        device.synchronize()
    });
}

#[test]
fn a_tuned_group_that_does_not_suit_a_space_is_left_aside() {
    #[kernel]
    fn reverse_groups(item: Item, values: &mut View<i32>) {
        let (tile, [local]) = (item.shared::<i32, 1>(item.group_shape()), item.local());
        tile[local] = values[item.global()];
        item.barrier();
        values[item.global()] += tile[item.group_size() - 1 - local];
    }
    on_each_device(|device| {
        let mut values = vec![1; 1024];
        let mut view = View::from_slice_mut(&mut values);
        let tuned = device.compile(1024, reverse_groups(&mut view))?.tune(1024, reverse_groups(&mut view))?;
        tuned.launch(7, reverse_groups(&mut view))?;
        assert_eq!(values, [vec![2; 7], vec![1; 1017]].concat());
        Ok(())
    });
}

#[test]
fn trials_get_a_copy_of_their_views_and_of_nothing_else() {
    #[kernel]
    fn verify(item: Item<2>, odd: &mut View<[i32; 2], 2>, even: &View<[i32; 2], 2>) {
        let [j, i] = item.global();
        assert!(odd[[j, i]] == [j as i32, 63 - 2 * i as i32] && even[[j - 2, i]] == [j as i32 - 2, i as i32]);
        odd[[j, i]] = [item.group_size() as i32; 2];
    }
    on_each_device(|device| {
        let mut all = device.tabulate([4000, 64], |index| index.map(|at| at as i32))?;
        let [mut last, before] = all.slices_mut([[3998..4000, 0..64].into(), [3996..3998, 0..64].into()])?;
        let (mut odd, space) = (last.step_by_mut([1, -2])?, [3998..4000, 0..32]);
        device.compile(space.clone(), verify(&mut odd, &before))?.tune(space, verify(&mut odd, &before))?;
        assert_eq!(odd.get([3999, 1])?, [3999, 61]);
        // The trials' memory has gone back to the pool.
        assert!((1..8192).contains(&device.memory_use().kept), "{:?}", device.memory_use());
        Ok(())
    });
}
