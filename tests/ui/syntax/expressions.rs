use ka::prelude::*;

#[kernel]
fn all_at_once(item: Item, out: &mut View<f32>) {
    let _name = "text";
    let _wide = 1_u128;
    let _heap = Vec::<f32>::new();
    let _list = vec![1.0];
    let row = [1.0, 2.0];
    let _part = &row[0..1];
    let _open = ..1;
    let _raw = &raw const row;
    let _later = async {};
    let _closure = async || {};
    let ((Some(x), _) | (_, Some(x))) = (Some(1.0), Some(2.0)) else { return };
    #[unroll]
    while x > 1.0 {}
    #[cfg(all())]
    let _conditional = 1;
    out[item.global()] = unsafe { std::mem::zeroed() };
}

// The kernel is still there for its callers.
#[device]
fn cast() -> u64 {
    (const { !1 }) as u64
}

fn main() -> ka::Result<()> {
    let device = Device::auto()?;
    device.launch(1, all_at_once(&mut device.zeros([1])?)).map(drop)
}
