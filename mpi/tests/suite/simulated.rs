//! The schedules of all ranks, run in step by the reference evaluator. Nothing is compiled.

use std::collections::HashMap;

use fftsmith::Complex;
use fftsmith_dsl::model::{self, Array};
use fftsmith_partition::{Base, Packing, Partition, Place, Placement, Schedule};

use crate::drawing::{Case, part, shape_of};

/// A rank's memory, with an entry for each byte. A number lies at its first byte.
struct Rank {
    schedule: Schedule,
    placement: Placement,
    memory: HashMap<Option<Base>, Vec<f64>>,
}

fn spread(numbers: impl IntoIterator<Item = f64>) -> Vec<f64> {
    numbers.into_iter().flat_map(|it| [it; 8]).collect()
}

impl Rank {
    fn new(case: &Case, schedule: Schedule) -> Self {
        let (placement, mut memory) = (schedule.place(&[]), HashMap::new());
        for (at, region) in schedule.input_boxes.iter().enumerate() {
            memory.insert(
                Some(Base::Input(at)),
                spread(part(&case.inputs[at], region, case.graph.inputs()[at].dtype())),
            );
        }
        for (at, table) in schedule.tables.iter().enumerate() {
            memory.insert(
                Some(Base::Table(at)),
                spread(table.as_chunks().0.iter().map(|it| f64::from_ne_bytes(*it))),
            );
        }
        let outputs =
            schedule.outputs.iter().enumerate().map(|(at, it)| (Some(Base::Output(at)), it.1));
        memory.extend(
            outputs
                .chain([(None, placement.bytes)])
                .map(|(base, bytes)| (base, vec![f64::NAN; bytes])),
        );
        Self { schedule, placement, memory }
    }

    fn at(&mut self, Place { base, offset }: Place, bytes: usize) -> &mut [f64] {
        let (home, start) = match base {
            Base::Scratch(at) => {
                (self.placement.buffers[at].0.map(Base::Output), self.placement.buffers[at].1)
            }
            base => (Some(base), 0),
        };
        if bytes == 0 {
            &mut []
        } else {
            &mut self.memory.get_mut(&home).unwrap()[start + offset..][..bytes]
        }
    }

    fn stage(&mut self, number: usize) {
        let Some(stage) = self.schedule.stages[number].clone() else { return };
        let inputs =
            Vec::from_iter(stage.graph.inputs().iter().zip(&stage.arrays).map(|(port, &base)| {
                let (shape, size) = (shape_of(port), port.dtype().size());
                let elements =
                    self.at(base.into(), shape.iter().product::<usize>() * size).chunks(size);
                Array {
                    shape,
                    data: elements
                        .map(|it| Complex::new(it[0], it.get(8).copied().unwrap_or(0.0)))
                        .collect(),
                }
            }));
        let outputs = model::evaluate(&stage.graph, &inputs).unwrap();
        for ((array, port), &base) in
            outputs.iter().zip(stage.graph.outputs()).zip(&stage.arrays[inputs.len()..])
        {
            let size = port.dtype().size();
            let bytes = Vec::from_iter(
                array.data.iter().flat_map(|it| spread([it.re, it.im]).into_iter().take(size)),
            );
            self.at(base.into(), bytes.len()).copy_from_slice(&bytes);
        }
    }

    fn pack(&mut self, Packing { dtype, shape, ends }: &Packing) {
        for element in 0..shape.iter().product() {
            let [from, to] = ends.each_ref().map(|(place, strides)| {
                let index = |axis: usize| {
                    element / shape[axis + 1..].iter().product::<usize>() % shape[axis]
                };
                let steps: usize =
                    (0..shape.len()).map(|it| index(it) * strides[it] as usize).sum();
                Place { offset: place.offset + steps * dtype.size(), ..*place }
            });
            let bytes = self.at(from, dtype.size()).to_vec();
            self.at(to, dtype.size()).copy_from_slice(&bytes);
        }
    }
}

fn exchange(ranks: &mut [Rank], number: usize) {
    let rounds = Vec::from_iter(ranks.iter().map(|it| it.schedule.rounds[number].clone()));
    for (rank, round) in ranks.iter_mut().zip(&rounds) {
        round.packs.iter().for_each(|it| rank.pack(it));
    }
    for (from, to) in (0..rounds.len()).flat_map(|from| (0..rounds.len()).map(move |to| (from, to)))
    {
        let sends = Vec::from_iter(rounds[from].sends.iter().filter(|it| it.peer == to));
        let receives = Vec::from_iter(rounds[to].receives.iter().filter(|it| it.peer == from));
        assert_eq!(sends.len(), receives.len());
        for (send, receive) in sends.into_iter().zip(receives) {
            let bytes = ranks[from].at(send.place, send.bytes).to_vec();
            ranks[to].at(receive.place, receive.bytes).copy_from_slice(&bytes);
        }
    }
    for (rank, round) in ranks.iter_mut().zip(&rounds) {
        round.unpacks.iter().for_each(|it| rank.pack(it));
    }
}

#[test]
fn random_schedules_give_the_whole_graphs_results() {
    let cases = std::env::var("FFTSMITH_TEST_GRAPHS").map_or(600, |it| it.parse().unwrap());
    for seed in 0..cases {
        let count = seed as usize % 12 + 1;
        let (case, context) = (Case::new(seed, count), format!("seed {seed}"));
        let partition = Partition::new(&case.graph, count, case.given.clone()).unwrap();
        let schedule = |rank| {
            partition
                .schedule(rank)
                .unwrap_or_else(|it| panic!("{context}: {it}\n{}", case.graph.to_json()))
        };
        let mut ranks = Vec::from_iter((0..count).map(|it| Rank::new(&case, schedule(it))));
        let rounds = ranks[0].schedule.rounds.len();
        assert!(ranks.iter().all(|it| it.schedule.rounds.len() == rounds), "{context}");
        for number in 0..=rounds {
            ranks.iter_mut().for_each(|it| it.stage(number));
            if number < rounds {
                exchange(&mut ranks, number);
            }
        }
        for (index, output) in case.outputs.iter().enumerate() {
            let mut held = 0;
            for rank in &ranks {
                let (region, bytes) =
                    (&rank.schedule.output_boxes[index], &rank.memory[&Some(Base::Output(index))]);
                case.check(
                    index,
                    region,
                    &Vec::from_iter(bytes.iter().copied().step_by(8)),
                    &context,
                );
                held += region.iter().map(|it| it.len()).product::<usize>();
            }
            assert!(held >= output.data.len(), "{context}");
        }
    }
}
