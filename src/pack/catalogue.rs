//! What a pack holds. Every later release must read these types, so none of them may change
//! without a new version of the format, and none is borrowed from the compiler.

use fftsmith_backend_cpu::Level;
use fftsmith_cache::Part;
use fftsmith_ir::target_name;
use fftsmith_optimizer::{Aliasing, Details, LayoutClass};
use serde::{Deserialize, Serialize};

use super::code::Maker;
use crate::compiler::{Family, Request, host};

#[derive(Serialize, Deserialize)]
pub(super) struct Catalogue {
    pub(super) maker: Maker,
    pub(super) processors: Vec<Processor>,
    /// In the order of their hashes.
    pub(super) entries: Vec<PackedProgram>,
    /// The plan that was saved, with its named extents, if this is one.
    pub(super) plan: Option<Source>,
}

/// What code was compiled for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Processor {
    pub(super) target: String,
    /// For a CPU that has no level, its architecture and instruction sets, between spaces.
    features: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Source {
    /// The text of a plan file.
    pub(super) graph: Part,
    /// The words of the options, and last that of the class of calls if it has details.
    pub(super) options: Vec<String>,
}

impl Source {
    /// The words of the options, and that of the details.
    pub(super) fn words(&self) -> (&[String], Option<&str>) {
        match self.options.split_last() {
            Some((last, options)) if Details::is_word(last) => (options, Some(last)),
            _ => (&self.options, None),
        }
    }
}

/// One program.
#[derive(Serialize, Deserialize)]
pub(super) struct PackedProgram {
    /// The graph's hash as it prints, which names its scheme.
    pub(super) hash: String,
    pub(super) source: Source,
    pub(super) processor: usize,
    pub(super) strided: bool,
    pub(super) overlap: Overlap,
    /// The words of the tuning that it was compiled with.
    pub(super) tuning: Vec<String>,
    pub(super) program: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Overlap {
    None,
    InPlace,
    Any,
}

/// Which layouts a program may have been compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fit {
    /// Those asked for.
    Exact,
    /// Those, or any that include them.
    Wider,
}

/// Whether code for a generic target may serve its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Generic {
    Serves,
    /// The device's runtime does not load it.
    Refused,
}

impl Processor {
    /// The target of this name, as this machine compiles for it. It needs no GPU's back end.
    pub(super) fn named(target: &str) -> Self {
        let own = |target: &str, features| Self { target: target.into(), features };
        match host::level() {
            _ if target != "cpu" => own(target, String::new()),
            Ok((Some(level), _)) => own(level.name(), String::new()),
            _ => own(target, fftsmith_backend_cpu::target().features),
        }
    }

    /// Whether it serves `other` as the generic target of that.
    fn is_generic_for(&self, other: &Self) -> bool {
        self.serves(other)
            && target_name::processor(&self.target) != target_name::processor(&other.target)
    }

    /// Whether its code runs on `other`: `gfx90a` on `gfx90a:xnack-`, or x86-64-v3 on x86-64-v4.
    fn serves(&self, other: &Self) -> bool {
        if let [Some(own), Some(theirs)] = [self, other].map(|it| Level::named(&it.target)) {
            return own <= theirs;
        }
        let has = |feature| other.features.split_whitespace().any(|it| it == feature);
        target_name::serves(&self.target, &other.target)
            && self.features.split_whitespace().all(has)
    }
}

impl From<Aliasing> for Overlap {
    fn from(aliasing: Aliasing) -> Self {
        match aliasing {
            Aliasing::Separate => Self::None,
            Aliasing::InPlace => Self::InPlace,
            Aliasing::Overlapping => Self::Any,
        }
    }
}

impl PackedProgram {
    pub(super) fn layout(&self) -> LayoutClass {
        let aliasing = match self.overlap {
            Overlap::None => Aliasing::Separate,
            Overlap::InPlace => Aliasing::InPlace,
            Overlap::Any => Aliasing::Overlapping,
        };
        LayoutClass { strided: self.strided, aliasing }
    }

    fn fits(&self, wanted: LayoutClass, fit: Fit) -> bool {
        let overlaps = [wanted.aliasing.into(), Overlap::Any].contains(&self.overlap);
        match fit {
            Fit::Exact => self.layout() == wanted,
            Fit::Wider => overlaps && (self.strided || !wanted.strided),
        }
    }
}

impl Catalogue {
    /// The entry that serves a request, with the narrowest layouts. Generic code comes last.
    pub(super) fn find(
        &self,
        request: &Request,
        fit: Fit,
        generic: Generic,
    ) -> Option<&PackedProgram> {
        let (processor, options) = (Processor::named(&request.target), request.options.words());
        let (layout, details) = (request.class.layout, request.class.details.word());
        let is_generic =
            |it: &PackedProgram| self.processors[it.processor].is_generic_for(&processor);
        let entries = self.of_graph(request).iter().filter(|entry| {
            self.runs(entry, &processor)
                && (generic == Generic::Serves || !is_generic(entry))
                && entry.source.words().0 == options
                && match entry.source.words().1 {
                    None => entry.fits(layout, fit),
                    own => own == details.as_deref() && entry.fits(layout, Fit::Exact),
                }
        });
        entries.min_by_key(|entry| {
            (entry.overlap, entry.strided, entry.source.words().1.is_none(), is_generic(entry))
        })
    }

    /// The generic target by which it serves a target, if it has code for that.
    pub(super) fn generic_target(&self, target: &str) -> Option<&str> {
        let processor =
            Some(Processor::named(target)).filter(|_| Family::of(target) != Some(Family::Cpu))?;
        self.processors.iter().find(|it| it.is_generic_for(&processor)).map(|it| &*it.target)
    }

    /// Whether it has a request's graph for another GPU of the same maker, and not for this one.
    pub(super) fn has_other_gpu(&self, request: &Request) -> bool {
        let (processor, entries) = (Processor::named(&request.target), self.of_graph(request));
        let mut theirs = entries.iter().filter_map(|entry| self.processors.get(entry.processor));
        Family::of(&request.target) != Some(Family::Cpu)
            && theirs.any(|it| Family::of(&it.target) == Family::of(&request.target))
            && !entries.iter().any(|entry| self.runs(entry, &processor))
    }

    /// Why a request is not served, as the end of a sentence on the pack.
    pub(super) fn lack(&self, request: &Request, generic: Generic) -> String {
        let (processor, entries) = (Processor::named(&request.target), self.of_graph(request));
        let runnable: Vec<_> = entries.iter().filter(|it| self.runs(it, &processor)).collect();
        if let Some(objection) = self.maker.objection() {
            format!("is outdated, since {objection} (`fftsmith pack --upgrade` renews it)")
        } else if let (Generic::Refused, Some(name)) =
            (generic, self.generic_target(&request.target))
        {
            let own = target_name::processor(&request.target);
            format!("has code for {name}, which this HIP does not load (pack for {own} itself)")
        } else if !self.processors.iter().any(|it| it.serves(&processor)) {
            let names = self.processors.iter().map(|it| format!("{} {}", it.target, it.features));
            let names: Vec<_> = names.map(|name| name.trim().to_owned()).collect();
            format!("has code only for {names:?}, which does not run on {}", request.target)
        } else if entries.is_empty() {
            "does not have this graph with these lengths".into()
        } else if runnable.is_empty() {
            format!("has it only for other targets than {}", request.target)
        } else if runnable.iter().all(|entry| entry.source.words().0 != request.options.words()) {
            "has it only with other options".into()
        } else {
            "has it only for other layouts".into()
        }
    }

    fn of_graph(&self, request: &Request) -> &[PackedProgram] {
        let hash = request.graph.hash().to_string();
        let rest = &self.entries[self.entries.partition_point(|entry| entry.hash < hash)..];
        &rest[..rest.partition_point(|entry| entry.hash == hash)]
    }

    fn runs(&self, entry: &PackedProgram, processor: &Processor) -> bool {
        self.processors.get(entry.processor).is_some_and(|it| it.serves(processor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_for_a_cpu_runs_where_all_that_it_assumes_holds() {
        let cpu = |features: &str| Processor { target: "cpu".into(), features: features.into() };
        assert!(cpu("x86_64 avx").serves(&cpu("x86_64 avx avx2")));
        assert!(!cpu("x86_64 avx avx2").serves(&cpu("x86_64 avx")));
    }
}
