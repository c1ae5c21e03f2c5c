//! Cutting a rank's terms into a graph for each stage.
//!
//! A term is computed in the first stage that needs it. Later ones read it from a buffer, or compute
//! it again if that is cheap.

use std::collections::{BTreeSet, HashMap};

use fftsmith_dsl::model::{self, Array};
use fftsmith_dsl::tracing::{Arg, Operation, Writer};
use fftsmith_dsl::{DType, GraphError};

use crate::terms::{Local, Source, Terms, lengths};
use crate::values::elements;
use crate::{Base, Schedule, Stage};

impl Terms {
    fn arguments(&self, term: usize) -> Vec<usize> {
        let Source::Call(_, args, _) = &self.list[term].source else { return Vec::new() };
        args.iter().filter_map(|it| if let Arg::Value(x) = *it { Some(x) } else { None }).collect()
    }

    /// The graph of some terms in order. `read` says where a term is that it does not compute.
    fn stage(
        &self,
        name: &str,
        terms: impl Iterator<Item = usize> + Clone,
        read: impl Fn(usize) -> Option<Base>,
        stores: &[(usize, Base)],
    ) -> Result<Stage, GraphError> {
        let (mut writer, mut arrays, mut values) = (Writer::default(), Vec::new(), HashMap::new());
        // A graph takes an input without axes by value, as only the user's own come.
        let is_boxed =
            |term: usize, base| self.list[term].shape.is_empty() && !matches!(base, Base::Input(_));
        for (index, base) in terms.clone().filter_map(|it| Some((it, read(it)?))) {
            let term = &self.list[index];
            let shape = if is_boxed(index, base) { &[1] } else { &term.shape[..] };
            values.insert(index, writer.input(&format!("in{}", arrays.len()), term.dtype, shape)?);
            arrays.push(base);
        }
        for index in terms {
            let value = match (read(index), &self.list[index].source) {
                (Some(base), _) if is_boxed(index, base) => writer.apply(
                    Operation::Reshape,
                    vec![Arg::Value(values[&index])],
                    vec![("shape", lengths(&[]))],
                )?,
                (None, Source::Call(operation, args, settings)) => {
                    let args = args.iter().map(|&it| {
                        if let Arg::Value(x) = it { Arg::Value(values[&x]) } else { it }
                    });
                    writer.apply(*operation, args.collect(), settings.clone())?
                }
                _ => continue,
            };
            values.insert(index, value);
        }
        for (count, (term, base)) in stores.iter().enumerate() {
            writer.output(&format!("out{count}"), values[term])?;
            arrays.push(*base);
        }
        Ok(Stage { graph: writer.finish(name)?, arrays })
    }

    /// A term as a table, if it is of a floating-point type and reads no memory. A graph that takes
    /// it as an input is the same for all ranks whose boxes have one shape.
    pub(crate) fn tabled(&mut self, x: Local) -> Result<Local, GraphError> {
        let (dtype, mut needed) = (self.dtype(x), BTreeSet::from([x.term]));
        for term in (0..=x.term).rev() {
            if needed.contains(&term) {
                needed.extend(self.arguments(term));
            }
        }
        let is_fit = |&term: &usize| {
            matches!(self.list[term].source, Source::Call(..))
                && elements(&self.list[term].shape) <= crate::values::SMALL
        };
        let is_single = matches!(dtype, DType::Float32 | DType::Complex64);
        if !(is_single || matches!(dtype, DType::Float64 | DType::Complex128))
            || !needed.iter().all(is_fit)
        {
            return Ok(x);
        }
        let base = Base::Table(self.schedule.tables.len());
        let stage = self.stage("table", needed.iter().copied(), |_| None, &[(x.term, base)])?;
        let Array { data, .. } = model::evaluate(&stage.graph, &[])?.remove(0);
        let mut bytes = Vec::with_capacity(data.len() * dtype.size());
        for part in data
            .iter()
            .flat_map(|z| [z.re, z.im].into_iter().take(1 + usize::from(dtype.is_complex())))
        {
            if is_single {
                bytes.extend((part as f32).to_ne_bytes())
            } else {
                bytes.extend(part.to_ne_bytes())
            }
        }
        self.schedule.tables.push(bytes);
        Ok(self.read(base, dtype, self.shape(x), x.stage))
    }

    pub(crate) fn finish(mut self, name: &str) -> Result<Schedule, GraphError> {
        self.stores.retain(|it| elements(&self.list[it.0.term].shape) > 0);
        let mut needs = vec![BTreeSet::new(); self.list.len()];
        for (x, _) in &self.stores {
            needs[x.term].insert(x.stage);
        }
        let mut carried = HashMap::new();
        for term in (0..self.list.len()).rev() {
            let mut computed = needs[term].clone();
            if let (Source::Call(..), false, Some(&stage), 2..) = (
                &self.list[term].source,
                self.list[term].is_cheap,
                computed.first(),
                computed.len(),
            ) {
                carried.insert(term, (stage, self.stored(Local { term, stage })));
                computed = [stage].into();
            }
            self.arguments(term).into_iter().for_each(|it| needs[it].extend(&computed));
        }
        for stage in 0..=self.schedule.rounds.len() {
            let stores = Vec::from_iter(
                self.stores.iter().filter(|it| it.0.stage == stage).map(|it| (it.0.term, it.1)),
            );
            let terms = (0..self.list.len()).filter(|&it| needs[it].contains(&stage));
            let read = |term: usize| match self.list[term].source {
                Source::Memory(base) => Some(base),
                Source::Call(..) => carried.get(&term).filter(|it| it.0 < stage).map(|it| it.1),
            };
            let made = (!stores.is_empty())
                .then(|| self.stage(&format!("{name}_{stage}"), terms, read, &stores));
            self.schedule.stages.push(made.transpose()?);
        }
        Ok(self.schedule)
    }
}
