use fftsmith_optimizer::Aliasing;

use super::*;
use crate::{Builder, DType, Norm, TransformOptions, Value};

fn graph(dtype: DType, n: usize, transform: for<'b> fn(Value<'b>) -> Value<'b>) -> Graph {
    let b = Builder::new("key");
    b.build([("y", transform(b.input("x", dtype, ("batch", n))))]).unwrap()
}

#[test]
fn each_ingredient_of_the_key_is_a_miss() {
    type Change = fn(&mut Request, &mut Backend);
    // Whether the kernel's own key must change too, and the change.
    let changes: [(&str, bool, Change); _] = [
        ("nothing", true, |_, _| ()),
        ("operation", true, |it, _| it.graph = graph(DType::Complex64, 4, |x| x.ifft())),
        ("length", true, |it, _| it.graph = graph(DType::Complex64, 5, |x| x.fft())),
        ("type", true, |it, _| it.graph = graph(DType::Complex128, 4, |x| x.fft())),
        ("norm", true, |it, _| {
            it.graph = graph(DType::Complex64, 4, |x| {
                x.fft_with(TransformOptions::new().norm(Norm::Ortho))
            });
        }),
        ("strides", true, |it, _| it.class.layout.strided = true),
        ("aliasing", false, |it, _| it.class.layout.aliasing = Aliasing::InPlace),
        ("options", false, |it, _| it.options.optimize = false),
        ("gaps", false, |it, _| it.options.gaps = false),
        ("tuning", false, |it, _| it.tuning = Tuning(vec!["runs=200".to_owned()])),
        ("target", true, |_, it| it.target.name.push('2')),
        ("features", true, |_, it| {
            let again = it.target.features.rsplit(' ').next().unwrap().to_owned();
            it.target.features += &format!(" {again}");
        }),
        ("limits", true, |_, it| it.target.shared_bytes /= 2),
        ("back end", true, |_, it| it.version.push('1')),
        ("fingerprint", true, |_, it| it.fingerprint = "another build"),
    ];
    let root = tempfile::tempdir().unwrap();
    let directory = Directory::new(root.path(), None);
    let counts = || {
        let items = directory.items().unwrap();
        [Kind::Program, Kind::Kernel]
            .map(|kind| items.iter().filter(|it| it.kind == Some(kind)).count())
    };
    for (ingredient, shapes_kernel, change) in changes {
        let (graph, (layout, options)): (_, (CallClass, _)) =
            (graph(DType::Complex64, 4, |x| x.fft()), Default::default());
        let mut request = Request::new(graph, "cpu", layout, &options);
        let mut backend = Backend::cpu(super::host::Code::Narrow(None));
        change(&mut request, &mut backend);

        let [programs, kernels] = counts();
        let on_disk = || {
            let cached =
                Cache::<Cached>::new(Kind::Program).load(request.key(&backend), Some(&directory));
            cached.map(|it| Arc::clone(&it.0))
        };
        assert!(on_disk().is_none(), "{ingredient}");
        let program = request.compile_with(&backend, Some(&directory)).unwrap();
        assert_eq!((on_disk(), counts()[0]), (Some(program), programs + 1), "{ingredient}");
        assert!(!shapes_kernel || counts()[1] > kernels, "{ingredient}");
    }
}
