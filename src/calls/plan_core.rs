//! A plan's graph and options, and the programs that have been loaded for it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{iter, mem};

use fftsmith_cache::WeakMap;
use fftsmith_dsl::model;
use fftsmith_optimizer::{CallClass, ExtentClass};
use fftsmith_runtime::fork::lock;
use fftsmith_universal::Casual;

use super::variant::Variant;
use crate::compiler::{Request, Sources};
use crate::devices::context::Context;
use crate::retained::spares::Spare;
use crate::retained::{self, Retained};
use crate::threads::slow;
use crate::{Error, Graph, Options, Pack};

/// The value of each extent that is fixed in a program, the class of all else, and whether the call
/// is [casual](Request::casual).
type VariantKey = (Vec<Option<u64>>, CallClass, Option<Casual>);

pub(crate) struct Core {
    pub(crate) graph: Graph,
    pub(crate) context: Arc<Context>,
    pub(super) options: Options,
    /// What it was loaded from, which comes before the device's packs.
    pub(super) saved: Option<Pack>,
    /// Whether only a cache has it. It then keeps no program alive by itself.
    is_cached: bool,
    /// Which of its calls may run on kernels that many lengths share.
    pub(super) casual: Option<Casual>,
    variants: Mutex<Variants>,
    /// The address of the latest variant, by which a call sees without a lock that it is the same.
    latest: AtomicUsize,
}

#[derive(Default)]
struct Variants {
    live: WeakMap<VariantKey, Variant>,
    /// Those that have been evicted too, for saving the plan.
    met: HashSet<VariantKey>,
    latest: Option<Arc<Variant>>,
    /// The last of those that have been captured in a graph, each of which has the one before.
    captured: Option<Arc<Variant>>,
}

impl Core {
    pub(super) fn new(
        context: Arc<Context>,
        graph: Graph,
        options: Options,
        saved: Option<Pack>,
    ) -> Self {
        let (variants, latest) = Default::default();
        Self { graph, context, options, saved, is_cached: false, casual: None, variants, latest }
    }

    /// A plan for one of fftsmith's own caches.
    pub(super) fn cached(context: &Arc<Context>, graph: &Graph, is_plain: bool) -> Self {
        let mut core = Self::new(Arc::clone(context), graph.clone(), Options::default(), None);
        (core.is_cached, core.casual) = (true, is_plain.then_some(Casual::FewLines));
        core
    }

    /// The key of every program that it has been run or prepared with.
    pub(super) fn keys_met(&self) -> HashSet<VariantKey> {
        lock(&self.variants).met.clone()
    }

    /// A plan of the same graph whose code comes from other sources.
    pub(crate) fn with_sources(&self, sources: Sources) -> Self {
        let context = Context::new(self.context.device, sources, self.context.threads);
        Self::new(context.into(), self.graph.clone(), self.options.clone(), None)
    }

    /// Takes another plan's programs in place of its own.
    pub(super) fn adopt_programs(&self, other: &Self) {
        let adopted = mem::take(&mut lock(&other.variants).live);
        for (key, variant) in adopted.into_live() {
            let replaced = {
                let mut variants = lock(&self.variants);
                variants.met.insert(key.clone());
                variants.live.insert(key, &variant)
            };
            replaced.inspect(|it| retained::release(&**it));
            self.note_latest(&variant);
        }
    }

    /// The program for a call: specialised, compiled and loaded, unless that has been done.
    pub(crate) fn variant(&self, extents: &[u64], class: CallClass) -> Result<Arc<Variant>, Error> {
        let specialising = model::specialising(&self.graph);
        // Kernels clamp an index instead of guarding its load, and an empty array has no index to
        // clamp to. So the compiler must see which values are empty.
        let all = model::has_empty_value(&self.graph, extents);
        let fixed = |extent| (all || specialising.contains(&extent)).then(|| extents[extent]);
        let values = Vec::from_iter(extents.iter().copied().map(Some));
        let classes = (0..).zip(ExtentClass::of_call(&self.graph, &values));
        let class =
            class.with_extents(classes.filter(|it| fixed(it.0).is_none()).map(|it| it.1).collect());
        let casual = self.casual.filter(|it| !all && it.admits(&self.graph, extents));
        let variant = self.variant_of(((0..extents.len()).map(fixed).collect(), class, casual))?;
        self.note_latest(&variant);
        Ok(variant)
    }

    pub(super) fn variant_of(&self, key: VariantKey) -> Result<Arc<Variant>, Error> {
        let known = lock(&self.variants).live.get(&key);
        if let Some(variant) = known {
            variant.mark().touch();
            return Ok(variant);
        }
        // Without the lock, so that a compile holds up no warm run.
        retained::read_limit()?;
        let (graph, options, saved) =
            (self.graph.clone(), self.options.clone(), self.saved.clone());
        let (context, device) = (Arc::clone(&self.context), self.context.device);
        let (values, class, casual) = key.clone();
        let made = slow::interruptible(device.target(), move || {
            let graph = model::specialise(&graph, &values)?;
            let request =
                Request { casual, ..Request::new(graph, device.target(), class, &options) };
            // Extents are numbered as they first appear in the inputs, so the rest keep their order.
            let extents = (0..values.len()).filter(|&extent| values[extent].is_none()).collect();
            Variant::new(context, saved.as_ref(), request, extents)
        })??;

        let variant = {
            let mut variants = lock(&self.variants);
            variants.met.extend((!self.is_cached).then(|| key.clone()));
            variants.live.get_or_insert(key, &made)
        };
        retained::keep_call::<Spare>(device, &variant, iter::empty());
        Ok(variant)
    }

    /// Keeps a program for as long as it is the plan's latest. It does not allocate.
    #[inline]
    pub(crate) fn note_latest(&self, variant: &Arc<Variant>) {
        let address = Arc::as_ptr(variant).addr();
        if !self.is_cached && self.latest.load(Ordering::Relaxed) != address {
            let _earlier = {
                let mut variants = lock(&self.variants);
                self.latest.store(address, Ordering::Relaxed);
                variants.latest.replace(Arc::clone(variant))
            };
        }
    }

    /// Keeps a program whose kernels and tables a graph refers to. It does not allocate.
    pub(crate) fn note_captured(&self, variant: &Arc<Variant>) {
        let captured = &mut lock(&self.variants).captured;
        variant.captured.get_or_init(|| captured.replace(Arc::clone(variant)));
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        let mut variants = mem::take(&mut *lock(&self.variants));
        if self.is_cached {
            // Nobody can tell how long the graphs live, and no user could have kept this plan.
            mem::forget(variants.captured.take());
        }
        variants.live.into_live().for_each(|(_, variant)| retained::release(&*variant));
    }
}
