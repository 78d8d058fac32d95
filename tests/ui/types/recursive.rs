use ka::prelude::*;

#[derive(DeviceType)]
struct Link<'a> {
    value: i32,
    parent: Option<&'a Link<'a>>,
}

#[kernel]
fn first(item: Item, out: &mut View<i32>) {
    out[item.global()] = Link { value: 1, parent: None }.value;
}

fn main() {
    let device = Device::auto().unwrap();
    device.launch(1, first(&mut device.zeros([1]).unwrap())).unwrap();
}
