//! Lists each device that can be opened here, with its limits and features.

use std::fmt::Display;

use ka::Priority;
use ka::backend::Description;
use ka::prelude::*;

fn row(name: &str, value: impl Display) {
    println!("  {name:<26}{value}");
}

fn or_unknown(value: Option<usize>) -> String {
    value.map_or("unknown".to_owned(), |value| value.to_string())
}

fn yes_or_no(is_so: bool) -> &'static str {
    if is_so { "yes" } else { "no" }
}

fn main() -> ka::Result<()> {
    let chosen = Device::auto()?;
    for device in Device::all() {
        let Description { name, kind, limits, .. } = device.description();
        println!("{device}{}", if *name == chosen.description().name { ", which `auto` takes" } else { "" });
        row("kind", format!("{kind:?}"));
        row("compute units", or_unknown(limits.compute_units));
        row("items in a unit at once", or_unknown(limits.resident_items));
        row("items in a group", limits.max_group_size);
        row("shared memory of a group", format!("{} KiB", limits.max_shared_bytes >> 10));
        row("subgroup instructions", limits.subgroup_size.map_or("none".to_owned(), |size| format!("{size} lanes")));
        row("f64", yes_or_no(limits.f64));
        row("launches are queued", yes_or_no(limits.queued));
        row("queues overlap", yes_or_no(device.backend().sibling(Priority::High)?.is_some()));
    }
    Ok(())
}
