//! Changes to a plan that leave it JSON.

use fftsmith_dsl::macro_support::{Named, Operation};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

/// The plan with one value changed, if it is JSON.
pub fn mutated(text: &[u8], seed: u32) -> Option<Vec<u8>> {
    let mut plan: Value = serde_json::from_slice(text).ok()?;
    let random = &mut StdRng::seed_from_u64(seed.into());
    let mut pointers = Vec::new();
    collect(&plan, String::new(), &mut pointers);
    let pointer = pointers.choose(random)?;

    // What stands under the same key elsewhere is likely to be valid here.
    let key = |pointer: &str| pointer.replace(|c: char| c.is_ascii_digit(), "");
    let alike: Vec<_> = pointers.iter().filter(|it| key(it) == key(pointer)).collect();
    let other = plan.pointer(alike.choose(random)?)?.clone();
    match plan.pointer_mut(pointer)? {
        place if random.random_ratio(1, 4) => *place = other,
        place if pointer.ends_with("/op") => *place = Operation::NAMES.choose(random)?.1.into(),
        place @ Value::Number(_) => *place = number(random),
        Value::Bool(flag) => *flag ^= true,
        Value::Array(items) if !items.is_empty() && random.random() => {
            items.remove(random.random_range(0..items.len()));
        }
        Value::Array(items) => items.insert(random.random_range(0..=items.len()), number(random)),
        place => *place = other,
    }
    serde_json::to_vec(&plan).ok()
}

/// The JSON pointer of a value, and those of all inside it.
fn collect(value: &Value, pointer: String, all: &mut Vec<String>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        collect(item, format!("{pointer}/{index}"), all);
    }
    for (key, item) in value.as_object().into_iter().flatten() {
        collect(item, format!("{pointer}/{key}"), all);
    }
    all.push(pointer);
}

/// A small number, one near a power of two, an extreme one, or a formula.
fn number(random: &mut StdRng) -> Value {
    let sign = if random.random_ratio(1, 4) { -1 } else { 1 };
    let large = sign * ((1_i64 << random.random_range(0..63)) + random.random_range(-1..=1));
    match random.random_range(0..10) {
        0..3 => json!(random.random_range(-3..5)),
        3..5 => json!(random.random_range(5..300)),
        5..7 => json!(large),
        7 => json!([i64::MAX, i64::MIN, -i64::MAX].choose(random)),
        8 => json!([0.5, -0.0, 1e300, 1e-320].choose(random)),
        _ => json!(["n", "m", "2*n-1", "n-m", &format!("{large}*m")].choose(random)),
    }
}
