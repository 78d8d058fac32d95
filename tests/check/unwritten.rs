//! Reads of `uninit` arrays that nobody has written.

use ka::ErrorKind;
use ka::prelude::*;

#[track_caller]
fn assert_unwritten<T>(result: ka::Result<T>, place: &str) {
    let error = result.err().expect("nothing was found");
    let message = error.to_string();
    assert!(message.contains(place) && message.contains("which nobody has written"), "{message}");
    assert_eq!(error.kind(), ErrorKind::Fault);
}

#[kernel]
fn ones(item: Item, out: &mut View<u32>) {
    out[item.global()] = 1;
}

#[kernel]
fn total(item: Item, sum: &mut View<u32>, values: &View<u32>) {
    atomic_add(&mut sum[0], values[item.global()]);
}

#[test]
fn a_kernel_that_reads_an_unwritten_element_faults() -> ka::Result<()> {
    let device = Device::named("check")?;
    let (mut values, mut sum) = (device.uninit([100])?.with_origin([-1]), device.zeros([1])?);
    device.launch(-1..98, ones(&mut values))?;
    device.launch(-1..98, total(&mut sum, &values))?;
    assert_eq!(sum.to_vec()?, [99]);
    device.launch(-1..99, total(&mut sum, &values))?;
    assert_unwritten(sum.to_vec(), "index [98] of \"values\", which nobody has written, is read by item [98] of total");
    device.launch(0..1, total(&mut device.uninit([1])?, &values))?;
    assert_unwritten(device.synchronize(), "index [0] of \"sum\"");
    Ok(())
}

#[test]
fn the_host_and_copies_may_read_only_what_is_written() -> ka::Result<()> {
    let (device, other) = (Device::named("check")?, Device::named("cpu")?);
    let mut grid = device.uninit::<f32, 2>([3, 4])?.with_origin([1, 1]);
    grid.slice_mut([1..4, 1..3])?.fill(1.0)?;
    grid.slice_mut([1..2, 3..5])?.write(&[2.0, 3.0])?;
    grid.slice_mut([2..3, 3..5])?.copy_from(&other.upload_shaped([1, 2], &[4.0, 5.0])?)?;
    grid.slice_mut([3..4, 3..4])?.copy_from(&device.upload_shaped([1, 1], &[6.0])?)?;
    assert_eq!(grid.slice([1..4, 2..4])?.to_vec()?, [1.0, 2.0, 1.0, 4.0, 1.0, 6.0]);
    assert_eq!(grid.slice([1..3, 1..5])?.to_array()?.get([2, 4])?, 5.0);

    assert_unwritten(grid.to_vec(), "index [3, 4]");
    assert_unwritten(grid.get([3, 4]), "index [3, 4]");
    assert_unwritten(grid.permute([1, 0])?.read(), "index [4, 3]");
    assert_unwritten(grid.start_read().and_then(|reading| reading.wait()), "index [3, 4]");
    assert_unwritten(other.copy_of(&grid), "index [3, 4]");
    assert_unwritten(grid.to_array()?.get([1, 1]), "of copy");

    device.lend([grid.slice_mut([3..4, 4..5])?.loan_mut()], |_| ())?;
    assert_eq!(grid.to_vec()?.len(), 12);
    Ok(())
}

#[test]
fn pooled_memory_has_no_past() -> ka::Result<()> {
    let device = Device::named("check")?;
    drop(device.upload(&[1_u32; 64])?);
    assert_unwritten(device.uninit::<u32, 1>([64])?.to_vec(), "index [0]");
    assert_eq!(device.zeros::<u32, 1>([64])?.to_vec()?, [0; 64]);
    Ok(())
}

#[test]
fn each_field_counts_alone_and_an_enum_by_its_variant() -> ka::Result<()> {
    #[derive(Clone, Copy, Debug, DeviceType)]
    struct Particle {
        mass: f32,
        speed: f32,
        partner: Option<u32>,
    }

    #[kernel]
    fn start(item: Item, particles: &mut View<Particle>) {
        particles[item.global()].mass = 2.0;
        particles[item.global()].partner = None;
    }

    #[kernel]
    fn weigh(item: Item, out: &mut View<f32>, particles: &View<Particle>) {
        let particle = particles[item.global()];
        out[item.global()] = particle.mass + particle.partner.map_or(0.0, |partner| partner as f32);
    }

    let device = Device::named("check")?;
    let (mut particles, mut out) = (device.uninit([2])?, device.uninit([2])?);
    device.launch(2, start(&mut particles))?;
    device.launch(2, weigh(&mut out, &particles))?;
    assert_eq!(out.to_vec()?, [2.0; 2]);
    assert_unwritten(particles.to_vec(), "index [0].speed");
    Ok(())
}

#[test]
fn a_replay_writes_and_reads_as_a_launch_does() -> ka::Result<()> {
    let device = Device::named("check")?;
    let (mut values, mut sum) = (device.uninit([4])?, device.zeros([1])?);
    let writing = device.record(|| device.launch(4, ones(&mut values)))?;
    let reading = device.record(|| device.launch(4, total(&mut sum, &values)))?;
    reading.replay()?;
    assert_unwritten(device.synchronize(), "of \"values\"");
    sum.fill(0)?;
    writing.replay()?;
    reading.replay()?;
    assert_eq!(sum.to_vec()?, [4]);
    Ok(())
}

#[test]
fn what_a_faulty_launch_left_can_be_read_once_its_fault_is_cleared() -> ka::Result<()> {
    let device = Device::named("check")?;
    let mut values = device.uninit([4])?;
    device.launch(2..5, ones(&mut values))?;
    values.clear_fault();
    assert_eq!(values.to_vec()?[2..], [1, 1]);
    Ok(())
}
