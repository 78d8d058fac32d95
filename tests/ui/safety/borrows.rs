use ka::prelude::*;

#[kernel]
fn copy(item: Item, to: &mut View<f32>, from: &View<f32>) {
    to[item.global()] = from[item.global()];
}

#[kernel]
fn writes_a_shared_view(item: Item, from: &View<f32>) {
    from[item.global()] = 1.0;
}

fn aliases(device: &Device, mut array: Array<f32>) -> ka::Result<()> {
    device.launch(1, copy(&mut array, &array)).map(drop)
}

fn outlives(array: Array<f32>) -> ka::Result<Vec<f32>> {
    let part = array.slice(0..1)?;
    drop(array);
    part.to_vec()
}

fn main() {}
