use ka::prelude::*;

#[kernel]
fn fill(item: Item<2>, out: &mut View<f32, 2>) {
    out[item.global()] = 1.0;
}

#[kernel]
fn clear(item: Item<2>, out: &mut View<f32, 2>) {
    out[item.global()] = 0.0;
}

fn launches(device: &Device, plane: &mut View<f32, 2>, line: &mut View<f32>, counts: &mut View<u32, 2>) -> ka::Result<()> {
    device.launch([2, 2], fill(counts))?;
    device.launch([2, 2], fill(line))?;
    device.launch([2, 2, 2], fill(plane))?;
    device.compile([2, 2], fill(plane))?.launch([2, 2], clear(plane))?;
    Ok(())
}

fn main() {}
