//! Named extents: symbolic shapes, binding and specialising.

use fftsmith_dsl::model::{
    Array, Size, bind, dag, evaluate, has_empty_value, output_shapes, specialise, specialising,
};
use fftsmith_dsl::{Builder, DType, Graph, GraphErrorKind, PadOptions, SliceOptions, WindowKind};
use proptest::prelude::*;
use serde_json::json;

use crate::{chain, seeded};

fn spectrogram(n: impl Into<fftsmith_dsl::Length> + Copy) -> Graph {
    let b = Builder::new("spectrogram");
    let taper = b.input("taper", DType::Float32, [n]);
    let x = b.input("x", DType::Float32, ("batch", "samples")).frames(-1, n, 24);
    let y = (x * taper * b.window(WindowKind::Hann, n, DType::Float32)).rfft().abs2();
    b.build([("y", y)]).unwrap()
}

#[test]
fn an_empty_value_is_found_anywhere_in_the_graph() {
    let tail = json!({"op": "slice", "start": 3});
    let nodes = [tail, json!({"op": "sum", "axes": [0, 1]})];
    let graph = chain("float32", json!(["rows", "n"]), &nodes).unwrap();
    let found = [[2, 4], [2, 3], [0, 4]].map(|extents| has_empty_value(&graph, &extents));
    assert_eq!(found, [false, true, true]);
    assert!(has_empty_value(&chain("float32", json!(["rows", 2]), &nodes).unwrap(), &[1]));
}

#[test]
fn only_the_lengths_of_transforms_and_generators_specialise() {
    let graph = spectrogram("n");
    assert_eq!(dag(&graph).extents, ["n", "batch", "samples"]);
    assert_eq!(specialising(&graph), [0]);
    let special = specialise(&graph, &[Some(64), None, None]).unwrap();
    assert_eq!(dag(&special), dag(&spectrogram(64)));
    assert_eq!(special.hash(), spectrogram(64).hash());
    assert_eq!(output_shapes(&special, &[2, 1001]).unwrap(), [[2, 40, 33]]);
    assert_eq!(output_shapes(&graph, &[64, 2, 1001]).unwrap(), [[2, 40, 33]]);
}

#[test]
fn binding_names_the_input_the_axis_and_both_numbers() {
    let b = Builder::new("sum");
    let y = b.input("a", DType::Float32, ("rows", 12)) + b.input("b", DType::Float32, ("rows", 1));
    let graph = b.build([("y", y)]).unwrap();
    let message = |shapes: &[&[usize]]| bind(&graph, shapes).unwrap_err().to_string();
    assert_eq!(bind(&graph, &[&[5, 12], &[5, 1]]).unwrap(), [5]);
    assert_eq!(
        message(&[&[5, 11], &[5, 1]]),
        "input `a`: axis 1 has extent 11, but the graph needs 12"
    );
    assert_eq!(
        message(&[&[5, 12], &[4, 1]]),
        "input `b`: axis 0 has extent 4, but input `a` makes `rows` 5"
    );
    assert_eq!(message(&[&[12], &[5, 1]]), "input `a`: expected the shape [rows, 12], found [12]");
    assert_eq!(message(&[&[5, 12]]), "wrong number of inputs: expected 2, found 1");
}

#[test]
fn what_depends_on_extents_is_checked_when_they_are_bound() {
    for (node, good, bad, text) in [
        (json!({"op": "fft"}), 1, 0, "must be at least 1, but is 0"),
        (json!({"op": "dct", "type": 1}), 2, 1, "must be at least 2, but is 1"),
        (json!({"op": "irfft", "n": 9}), 5, 6, "`n` = 9"),
        (json!({"op": "frames", "length": 8, "hop": 2}), 8, 7, "at least 8, but is 7"),
        (json!({"op": "reshape", "shape": [-1, 4]}), 8, 9, "[9] cannot take the shape [2, 4]"),
        (json!({"op": "amax", "axes": [0]}), 1, 0, "`amax`"),
        (json!({"op": "pad", "after": "16-n"}), 16, 17, "`after` must be at least 0, but is -1"),
        (json!({"op": "pad", "after": 1, "mode": "reflect"}), 1, 0, "reflect"),
        (json!({"op": "pad", "after": "n*n"}), 1000, 1 << 39, "too many elements"),
        (json!({"op": "neg"}), 1 << 40, u64::MAX, "too many elements"),
    ] {
        let graph = chain("float32", json!(["n"]), std::slice::from_ref(&node)).unwrap();
        assert!(output_shapes(&graph, &[good]).is_ok(), "{node}");
        let message = output_shapes(&graph, &[bad]).unwrap_err().to_string();
        assert!(message.contains(text), "{node}: {message}");
        assert!(specialise(&graph, &[Some(bad)]).is_err(), "{node}");
    }
}

#[test]
fn formulas_that_agree_for_large_extents_broadcast_under_a_check() {
    let b = Builder::new("residual");
    let x = b.input("x", DType::Float32, ["n"]);
    let graph = b.build([("y", x - x.rfft().irfft())]).unwrap();
    assert_eq!(output_shapes(&graph, &[8]).unwrap(), [[8]]);
    assert!(matches!(output_shapes(&graph, &[9]).unwrap_err().kind(), GraphErrorKind::Reshape(..)));
    let longer = x + x.pad(PadOptions::new().after(1));
    let error = b.build([("y", longer)]).unwrap_err();
    assert_eq!(error.kind(), &GraphErrorKind::Broadcast("[n]".into(), "[n+1]".into()));
}

/// Python's `range(n)[start:stop:step]`.
fn python_slice(n: i64, start: Option<i64>, stop: Option<i64>, step: i64) -> Vec<i64> {
    let (low, high) = if step > 0 { (0, n) } else { (-1, n - 1) };
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let place = |index: i64| (if index < 0 { index + n } else { index }).clamp(low, high);
    let (start, stop) = (start.map_or(first, place), stop.map_or(last, place));
    (0..).map(|i| start + step * i).take_while(|i| (stop - i) * step > 0).collect()
}

/// A formula in the extents `a` and `b`, with its value where they are 7 and 12.
fn formula() -> impl Strategy<Value = (String, i64)> {
    let number = (-9_i64..9).prop_map(|number| (number.to_string(), number));
    let leaf = prop_oneof![number, Just(("a".to_owned(), 7)), Just(("b".to_owned(), 12))];
    leaf.prop_recursive(3, 8, 2, |inner| {
        (inner.clone(), inner, 0..6).prop_map(|((a, x), (b, y), op)| match op {
            0 => (format!("({a} - {b})"), x - y),
            1 => (format!("({a}*{b})"), x * y),
            2 if y != 0 => (format!("({a}/{b})"), (x as f64 / y as f64).floor() as i64),
            3 => (format!("min({a}, {b})"), x.min(y)),
            4 => (format!("max({a}, {b})"), x.max(y)),
            _ => (format!("({a}+{b})"), x + y),
        })
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn symbolic_slices_are_pythons(
        n in 0_i64..7,
        ends in prop::array::uniform2(prop::option::of((-1_i64..3, -8_i64..8))),
        step in prop::sample::select(vec![1, 2, 3, -1, -2]),
    ) {
        let mut options = SliceOptions::new().step(step);
        for (end, set) in ends.iter().zip([SliceOptions::start, SliceOptions::stop]) {
            if let Some((scale, offset)) = end {
                options = set(options, format!("{scale}*n+{offset}"));
            }
        }
        let b = Builder::new("slice");
        let graph = b.build([("y", b.input("x", DType::Float64, ["n"]).slice(options))]).unwrap();
        let array = |points: Vec<i64>| Array {
            shape: vec![points.len()],
            data: points.iter().map(|&i| (i as f64 + 1.0).into()).collect(),
        };
        let [start, stop] = ends.map(|end| end.map(|(scale, offset)| scale * n + offset));
        let expected = [array(python_slice(n, start, stop, step))];
        for graph in [specialise(&graph, &[Some(n as u64)]).unwrap(), graph] {
            prop_assert_eq!(&evaluate(&graph, &[array((0..n).collect())]).unwrap(), &expected);
        }
    }

    #[test]
    fn formulas_keep_their_value_and_read_back((text, value) in formula()) {
        let graph = chain("float32", json!(["a", "b"]), &[json!({"op": "roll", "shift": text})]).unwrap();
        let fftsmith_dsl::model::Op::Roll { shift, .. } = &dag(&graph).nodes[1].op else { panic!() };
        prop_assert_eq!(Size::eval(shift, &[7, 12]), Ok(value));
        prop_assert_eq!(Graph::from_json(&graph.to_json()).unwrap().hash(), graph.hash());
    }
}
