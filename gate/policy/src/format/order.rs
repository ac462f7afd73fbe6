//! Putting a file's keys into the order in which the format lists them, as people write them.

use serde_json::Value;

use super::{Key, Shape};

/// A stored file has its keys sorted, which puts a rule's `id` somewhere in its middle.
pub(crate) fn in_order(mut file: Value, keys: &[Key]) -> Value {
    order_table(&mut file, &[keys]);
    file
}

fn order_table(table: &mut Value, groups: &[&[Key]]) {
    let Some(table) = table.as_object_mut() else { return };
    let mut unplaced = std::mem::take(table);
    for key in groups.iter().copied().flatten() {
        if let Some((name, mut value)) = unplaced.shift_remove_entry(key.name) {
            order(&mut value, key.shape);
            table.insert(name, value);
        }
    }
    table.extend(unplaced);
}

fn order(value: &mut Value, shape: Shape) {
    match (shape, value) {
        (Shape::Table(groups) | Shape::Short(groups) | Shape::Bare(groups), table) => {
            order_table(table, groups)
        }
        (Shape::List(each) | Shape::Several(each), Value::Array(items)) => {
            items.iter_mut().for_each(|item| order(item, *each));
        }
        (Shape::Map(each), Value::Object(entries)) => {
            entries.values_mut().for_each(|item| order(item, *each));
        }
        _ => {}
    }
}
