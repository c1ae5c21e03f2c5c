//! Making packs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fftsmith_backend_cpu::Level;
use fftsmith_cache::{ArchiveWriter, Directory};
use fftsmith_ir::{Binary, Program};
use fftsmith_optimizer::{Aliasing, LayoutClass};

use super::Pack;
use super::catalogue::{Catalogue, Overlap, PackedProgram, Processor, Source};
use super::code::{self, Maker};
use crate::calls::geometry::sharing;
use crate::compiler::{Request, Sources, parallel};
use crate::{Buffers, CompileError, Compiler, Graph, Options};

/// Compiles graphs into a [`Pack`], whatever `FFTSMITH_JIT` says. It needs no GPU.
///
/// The same graphs give the same bytes, in any order. In a build script:
///
/// ```no_run
/// use fftsmith::{Compiler, Graph, PackBuilder};
///
/// let graph = Graph::from_json(&std::fs::read_to_string("filter.json")?)?;
/// let mut builder = PackBuilder::new();
/// for target in ["gfx90a", "gfx942", "sm_90"] {
///     builder.add(&Compiler::new(target).extent("n", 4096), &graph)?;
/// }
/// builder.build()?.save(std::env::var("OUT_DIR")? + "/filter.pack")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct PackBuilder {
    items: BTreeMap<ProgramKey, Item>,
    plan: Option<(Graph, Options)>,
}

/// What tells a pack's programs apart, in the catalogue's order.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ProgramKey {
    hash: String,
    processor: Processor,
    strided: bool,
    overlap: Overlap,
    options: Vec<String>,
}

#[derive(Debug)]
struct Item {
    request: Request,
    code: Code,
}

#[derive(Debug)]
enum Code {
    Ready(Arc<Program<Binary>>),
    /// To be compiled, through this cache.
    Wanted(Option<Directory>),
}

impl PackBuilder {
    /// A builder of an empty pack.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a graph, with the target, extents, buffers and options of a compiler.
    ///
    /// Code for [`Buffers::Strided`] serves all buffers: contiguous ones, and calls in place too.
    pub fn add(&mut self, compiler: &Compiler, graph: &Graph) -> Result<&mut Self, CompileError> {
        let request = compiler.request(graph)?;
        let general = |layout: LayoutClass| Request { class: layout.into(), ..request.clone() };
        if compiler.buffers == Buffers::Strided && sharing(&request.graph).is_ok() {
            let layout = LayoutClass { strided: true, aliasing: Aliasing::Overlapping };
            self.add_request(general(layout), &compiler.sources)?;
        }
        self.add_request(general(request.class.layout), &compiler.sources)?;
        self.add_request(request, &compiler.sources)?;
        Ok(self)
    }

    /// Adds the universal kernels for a compiler's target. Under [`Jit::Off`](crate::Jit::Off) and
    /// [`Jit::Background`](crate::Jit::Background) they run any graph that is one `fft`, `ifft`,
    /// `rfft` or `irfft`, of any length and in any buffers.
    pub fn add_universal(&mut self, compiler: &Compiler) -> Result<&mut Self, CompileError> {
        self.add_entries(&fftsmith_universal::kernels(), compiler)
    }

    pub(crate) fn add_entries(
        &mut self,
        entries: &[(Graph, LayoutClass)],
        compiler: &Compiler,
    ) -> Result<&mut Self, CompileError> {
        for (graph, layout) in entries {
            let request = Request::universal(graph, *layout, &compiler.target);
            self.add_request(request, &compiler.sources)?;
        }
        Ok(self)
    }

    /// Adds all of another pack: its code, or if that [is outdated](Pack::is_outdated), its graphs.
    pub fn add_pack(&mut self, pack: &Pack) -> Result<&mut Self, CompileError> {
        let Catalogue { entries, plan, .. } = &pack.0.catalogue;
        if self.plan.is_none() && plan.is_some() {
            self.plan = Some(pack.saved_plan()?);
        }
        for entry in entries {
            let (request, processor) = pack.request(entry)?;
            match pack.is_outdated() {
                true => self.add_request(request, &Sources::default())?,
                false => self.insert(request, processor.clone(), Code::Ready(pack.code(entry)?)),
            }
        }
        Ok(self)
    }

    /// Compiles on all cores.
    pub fn build(&self) -> Result<Pack, CompileError> {
        self.build_with_progress(|_, _| ())
    }

    /// The same, and tells `progress` how many programs are done, and of how many.
    pub fn build_with_progress(
        &self,
        progress: impl Fn(usize, usize) + Sync,
    ) -> Result<Pack, CompileError> {
        let (items, done): (Vec<_>, _) = (self.items.values().collect(), AtomicUsize::new(0));
        progress(0, items.len());
        let programs = parallel::map(&items, |item| {
            let program = match &item.code {
                Code::Ready(program) => Ok(Arc::clone(program)),
                Code::Wanted(directory) => item.request.compile(directory.as_ref()),
            };
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, items.len());
            program
        })?;
        Ok(Pack::from_bytes(self.write(&programs, Maker::current()))?)
    }

    /// The file, given the program of each item.
    fn write(&self, programs: &[Arc<Program<Binary>>], maker: Maker) -> Vec<u8> {
        let source = |writer: &mut ArchiveWriter, graph: &Graph, options: Vec<String>| Source {
            graph: writer.bytes(graph.to_json().as_bytes()),
            options,
        };
        let processors: BTreeSet<_> = self.items.keys().map(|it| it.processor.clone()).collect();
        let mut writer = ArchiveWriter::default();
        let entries =
            self.items.iter().zip(programs).map(|((place, item), program)| PackedProgram {
                hash: place.hash.clone(),
                source: source(&mut writer, &item.request.graph, place.options.clone()),
                processor: processors.range(..&place.processor).count(),
                strided: place.strided,
                overlap: place.overlap,
                tuning: item.request.tuning.0.clone(),
                program: code::write(&mut writer, program),
            });
        let entries = entries.collect();
        let plan =
            self.plan.as_ref().map(|(graph, options)| source(&mut writer, graph, options.words()));
        writer.finish(&Catalogue { maker, processors: Vec::from_iter(processors), entries, plan })
    }

    /// A builder of a saved plan.
    pub(crate) fn for_plan(graph: &Graph, options: &Options) -> Self {
        Self { items: BTreeMap::new(), plan: Some((graph.clone(), options.clone())) }
    }

    /// Adds a program that is yet to be compiled. On x86-64, `cpu` stands for every level.
    fn add_request(&mut self, request: Request, sources: &Sources) -> Result<(), CompileError> {
        let targets = match Level::of_host().filter(|_| request.target == "cpu") {
            Some(_) => Level::ALL.map(Level::name).into(),
            None => vec![&*request.target],
        };
        for target in targets {
            let own = Request { target: target.into(), ..request.clone() };
            self.insert(own, Processor::named(target), Code::Wanted(sources.directory()?));
        }
        Ok(())
    }

    pub(crate) fn add_compiled(&mut self, request: Request, program: Arc<Program<Binary>>) {
        let processor = Processor::named(&request.target);
        self.insert(request, processor, Code::Ready(program));
    }

    /// Adds the code of a pack, unless that would take compiling.
    pub(crate) fn add_current(&mut self, pack: &Pack) -> Result<(), CompileError> {
        if pack.is_outdated() { Ok(()) } else { self.add_pack(pack).map(drop) }
    }

    fn insert(&mut self, request: Request, processor: Processor, code: Code) {
        let (hash, options) = (request.graph.hash().to_string(), request.words());
        let (strided, overlap) =
            (request.class.layout.strided, request.class.layout.aliasing.into());
        let place = ProgramKey { hash, processor, strided, overlap, options };
        self.items.entry(place).or_insert(Item { request, code });
    }
}

#[cfg(test)]
mod tests {
    use fftsmith_ir::Expr;

    use super::*;
    use crate::{Builder, DType, DeviceOptions, Error, Jit, Layouts, Plan};

    /// A pack whose one program launches nothing, and so can be told from the compiler's.
    fn idle_pack(compiler: &Compiler, graph: &Graph, maker: Maker) -> Pack {
        let (kernels, launches, tables) = Default::default();
        let program = Arc::new(Program { kernels, launches, tables, workspace: Expr::Const(0) });
        let mut builder = PackBuilder::new();
        builder.add(compiler, graph).unwrap();
        Pack::from_bytes(builder.write(&vec![program; builder.items.len()], maker)).unwrap()
    }

    #[test]
    fn a_pack_serves_a_target_that_this_build_has_no_back_end_for() {
        let b = Builder::new("foreign");
        let graph = b.build([("y", b.input("x", DType::Complex64, [4]).fft())]).unwrap();
        let compiler = Compiler::new("gfx9999").packs([]);
        assert!(compiler.compile(&graph).is_err());
        let pack = idle_pack(&compiler, &graph, Maker::current());
        assert!(compiler.packs([pack]).compile(&graph).unwrap().kernels.is_empty());
    }

    #[test]
    fn a_prepared_plan_switches_only_within_the_workspace_that_it_reported() -> Result<(), Error> {
        let b = Builder::new("turn");
        let graph = b.build([("y", b.input("x", DType::Float32, [2, 2]).transpose([1, 0]))])?;
        let strided = Compiler::new("cpu").buffers(Buffers::Strided);
        let options = DeviceOptions::new().packs([idle_pack(&strided, &graph, Maker::current())]);
        let device = options.name("cpu").no_cache_dir().jit(Jit::Background).open()?;
        let (plan, stream) = (Plan::new(&device, &graph)?, device.stream()?);
        // The compiler's thread is kept busy until both are prepared.
        let (release, released) = std::sync::mpsc::channel::<()>();
        crate::threads::background::run(move || released.recv().unwrap());
        let in_place = || plan.prepare(&[], &Layouts::new().in_place());
        let (apart, early) = (plan.prepare(&[], &Layouts::new())?, in_place()?);
        let (mut x, mut y) = ([1.0_f32, 2.0, 3.0, 4.0], [0.0_f32; 4]);
        apart.enqueue(&stream, &[&x], &mut [&mut y])?;
        assert_eq!(y, [0.0; 4]);

        release.send(()).unwrap();
        device.wait_for_compiler();
        apart.enqueue(&stream, &[&x], &mut [&mut y])?;
        early.enqueue_in_place(&stream, &mut x, &[])?;
        assert_eq!((x, y), ([1.0, 2.0, 3.0, 4.0], [1.0, 3.0, 2.0, 4.0]));
        let late = in_place()?;
        late.enqueue_in_place(&stream, &mut x, &[])?;
        assert!(x == y && early.workspace_bytes() == 0 && late.workspace_bytes() > 0);
        Ok(())
    }

    #[test]
    fn another_release_s_code_runs_while_it_can_and_is_compiled_again_otherwise() {
        let b = Builder::new("kept");
        let graph = b.build([("y", b.input("x", DType::Complex64, [3, 7, 2]).fft())]).unwrap();
        let launches = |pack: &Pack, jit| {
            let compiler = Compiler::new("cpu").no_cache_dir().packs([pack.clone()]).jit(jit);
            compiler.compile(&graph).map(|it| it.kernels.len())
        };
        let pack_of = |maker| idle_pack(&Compiler::new("cpu"), &graph, maker);
        let earlier = || Maker { release: "0.0.1".into(), ..Maker::current() };
        assert_eq!(launches(&pack_of(earlier()), Jit::Off).unwrap(), 0);

        let makers = [Maker { launch_abi: 0, ..earlier() }, Maker { generation: 0, ..earlier() }];
        let packs = makers.map(pack_of);
        for pack in &packs {
            let error = launches(pack, Jit::Off).unwrap_err();
            assert!(matches!(error, CompileError::NotCompiled { outdated: true, .. }));
            assert!(error.to_string().contains("outdated, since fftsmith 0.0.1"), "{error}");
        }
        assert_eq!(launches(&packs[0], Jit::Blocking).unwrap(), 1);

        let upgraded = PackBuilder::new().add_pack(&packs[0]).unwrap().build().unwrap();
        let request = Compiler::new("cpu").request(&graph).unwrap();
        let program = upgraded.program(&request, super::super::Fit::Exact).unwrap();
        assert_eq!(program.unwrap().launches.len(), 1);
    }
}
