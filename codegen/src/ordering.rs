//! Orders a kernel's statements for a budget of registers, for a back end that keeps their order.
//!
//! First everything waits until a store needs it, except what frees as many registers as it takes,
//! which goes at once. So a butterfly works in place, and a formula goes point by point. Then loads
//! move up again, to hide their latency, as far as the budget has room. At last neighbouring chains
//! of arithmetic are interleaved, so that a result is seldom used by the next instruction, and
//! processors that issue two independent instructions at once find them side by side.

mod liveness;

use std::collections::{BTreeMap, VecDeque};

use fftsmith_ir::{Block, Kernel, Statement};

use self::liveness::{Graph, Role, SHARED, Values};

/// The registers that an allocator loses to constants, copies and the alignment of vectors.
const OVERHEAD: usize = 32;

/// Arithmetic is interleaved in stretches whose results take this many registers, and up to twice
/// as many more if the budget has them to spare.
const WINDOW: usize = 32;

/// Orders the kernel to need `wanted` registers. Where it cannot, it may take up to `available`.
pub(crate) fn reorder(kernel: &mut Kernel, wanted: usize, available: usize) {
    let values = Values::new(&kernel.body, &kernel.types, &kernel.params);
    let graph = Graph::new(&kernel.body, &values, &[], &[]);
    let limits = Limits { wanted: wanted.min(available), available };
    order_block(&mut kernel.body, &graph, &values, OVERHEAD, limits);
}

#[derive(Clone, Copy)]
struct Limits {
    wanted: usize,
    available: usize,
}

/// Gives the peak of registers, with the `outside` ones that are live throughout.
fn order_block(
    block: &mut Block,
    graph: &Graph,
    values: &Values,
    outside: usize,
    limits: Limits,
) -> usize {
    let gates = gates(block, graph);
    let lazy = Walk::new(graph, &gates).lazily(block);
    let mut pressure = graph.pressure(&lazy);
    for (&number, live) in lazy.iter().zip(&mut pressure) {
        *live += outside;
        let (body, entering, leaving): (_, Vec<_>, Vec<_>) = match &mut block[number] {
            Statement::If { body, merges, .. } => {
                (body, Vec::new(), merges.iter().map(|it| it.taken).collect())
            }
            Statement::Loop { body, carried, .. } => {
                let (entering, leaving) = carried.iter().map(|it| (it.current, it.next)).unzip();
                (body, entering, leaving)
            }
            _ => continue,
        };
        let graph = Graph::new(body, values, &entering, &leaving);
        *live = order_block(body, &graph, values, *live, limits);
    }
    let least = pressure.iter().copied().max().unwrap_or(outside);
    let limit = if least <= limits.wanted { limits.wanted } else { least.min(limits.available) };
    let order = Walk::new(graph, &gates).with_early_loads(&lazy, &mut pressure, limit);
    let peak = pressure.into_iter().max().unwrap_or(outside);
    let size = WINDOW + limits.wanted.saturating_sub(peak).min(2 * WINDOW);
    let order = interleaved(order, block, graph, size);
    let mut statements: Vec<_> = block.drain(..).map(Some).collect();
    block.extend(order.into_iter().filter_map(|number| statements[number].take()));
    peak
}

/// Sorts short stretches of an order by the length of each statement's chain within the stretch.
fn interleaved(mut order: Vec<usize>, block: &Block, graph: &Graph, size: usize) -> Vec<usize> {
    // A statement's window, and its level there.
    let mut ranks = vec![(0, 0); order.len()];
    let (mut window, mut filled, mut last_access) = (1, 0, 0);
    for &number in &order {
        let node = &graph.nodes[number];
        let simple = matches!(block[number], Statement::Let(..) | Statement::Store(..));
        if !simple || filled >= size {
            (window, filled, last_access) = (window + 1, 0, 0);
        }
        let inside = node.operands.iter().map(|&it| ranks[it]).filter(|rank| rank.0 == window);
        let mut level = inside.map(|rank| rank.1).max().unwrap_or(0);
        match node.role {
            _ if !simple => filled = size,
            Role::Free => {}
            Role::Float | Role::Integer => {
                (level, filled) = (level + 1, filled + graph.registers(number))
            }
            Role::Load(_) | Role::Effect(_) => {
                level = level.max(last_access);
                last_access = level;
            }
        }
        ranks[number] = (window, level);
    }
    order.sort_by_key(|&number| ranks[number]);
    order
}

/// Whether floating-point arithmetic stays on its side of a statement. After a barrier or a guarded
/// store it would only hold its operands longer. A slow path of a function is no such border.
fn is_border(statement: &Statement) -> bool {
    match statement {
        Statement::Barrier
        | Statement::Advise(..)
        | Statement::Role(_)
        | Statement::Loop { .. } => true,
        Statement::If { merges, .. } => merges.is_empty(),
        Statement::Let(..)
        | Statement::Store(..)
        | Statement::StoreIf(..)
        | Statement::Atomic(..) => false,
    }
}

/// For each statement, the last effect that must come before it or before what it uses.
fn gates(block: &Block, graph: &Graph) -> Vec<Option<usize>> {
    let mut gates: Vec<Option<usize>> = Vec::with_capacity(block.len());
    let (mut effect, mut barrier) = (None, None);
    for (number, node) in graph.nodes.iter().enumerate() {
        let own = match node.role {
            Role::Effect(_) => {
                effect = Some(number);
                if matches!(block[number], Statement::Barrier | Statement::Loop { .. }) {
                    barrier = effect;
                }
                effect
            }
            // It could go further, but would hold its registers for nothing.
            Role::Load(0) => barrier,
            Role::Load(_) => effect,
            _ => None,
        };
        gates.push(node.operands.iter().map(|&operand| gates[operand]).fold(own, Option::max));
    }
    gates
}

/// An order under construction.
struct Walk<'a> {
    graph: &'a Graph,
    gates: &'a [Option<usize>],
    order: Vec<usize>,
    done: Vec<bool>,
    /// The users of each lane that are still to come.
    uses: Vec<usize>,
    /// The statements before this one may go before they are needed.
    horizon: usize,
}

impl<'a> Walk<'a> {
    fn new(graph: &'a Graph, gates: &'a [Option<usize>]) -> Self {
        let uses = graph.lanes.iter().map(|lane| lane.users.len()).collect();
        Self { graph, gates, order: Vec::new(), done: vec![false; gates.len()], uses, horizon: 0 }
    }

    fn is_open(&self, number: usize) -> bool {
        self.gates[number].is_none_or(|gate| self.done[gate])
    }

    /// Whether a statement is arithmetic that can go now, and frees as many registers as it takes.
    fn is_due(&self, number: usize) -> bool {
        if number >= self.horizon || self.done[number] || !self.is_open(number) {
            return false;
        }
        let (node, lanes) = (&self.graph.nodes[number], &self.graph.lanes);
        let freed = node.reads.iter().filter(|&&lane| self.uses[lane] == 1);
        matches!(node.role, Role::Float | Role::Integer)
            && node.reads.iter().all(|&lane| lanes[lane].definer.is_none_or(|it| self.done[it]))
            && freed.map(|&lane| lanes[lane].registers).sum::<usize>()
                >= self.graph.registers(number)
    }

    /// Appends a statement, after all that it uses.
    fn demand(&mut self, number: usize) {
        let mut stack = vec![number];
        while let Some(&number) = stack.last() {
            let node = &self.graph.nodes[number];
            if self.done[number] {
                stack.pop();
            } else if let Some(&operand) = node.operands.iter().find(|&&it| !self.done[it]) {
                stack.push(operand);
            } else {
                self.done[number] = true;
                self.order.push(number);
                node.reads.iter().for_each(|&lane| self.uses[lane] -= 1);
                let dying = node.reads.iter().copied().filter(|&lane| self.uses[lane] == 1);
                let users =
                    node.defines.clone().chain(dying).flat_map(|it| &self.graph.lanes[it].users);
                stack.extend(users.filter(|&&user| self.is_due(user)));
            }
        }
    }

    fn lazily(mut self, block: &Block) -> Vec<usize> {
        let graph = self.graph;
        let mut loads: Vec<(usize, u8)> = Vec::new();
        let mut start = 0;
        for stretch in block.split_inclusive(is_border) {
            let end = start + stretch.len();
            self.horizon = end - usize::from(stretch.last().is_some_and(is_border));
            for number in start..end {
                if number == self.horizon {
                    self.finish_arithmetic(start);
                }
                match graph.nodes[number].role {
                    Role::Load(memory @ 1..) => loads.push((number, memory)),
                    Role::Effect(ordered) => {
                        graph.nodes[number].operands.iter().for_each(|&it| self.demand(it));
                        let passed = loads.extract_if(.., |load| load.1 & ordered != 0);
                        passed.for_each(|load| self.demand(load.0));
                        self.demand(number);
                    }
                    _ => {}
                }
            }
            if end == self.horizon {
                self.finish_arithmetic(start);
            }
            start = end;
        }
        (0..block.len()).for_each(|number| self.demand(number));
        self.order
    }

    /// Demands the results of the floating-point arithmetic from `start` to the horizon.
    fn finish_arithmetic(&mut self, start: usize) {
        for number in start..self.horizon {
            let node = &self.graph.nodes[number];
            let mut users = self.graph.lanes[node.defines.clone()].iter().flat_map(|it| &it.users);
            if node.role == Role::Float && users.any(|&user| user >= self.horizon) {
                self.demand(number);
            }
        }
    }

    /// The order `lazy` with each load as early as `limit` allows. `pressure` follows.
    fn with_early_loads(
        mut self,
        lazy: &[usize],
        pressure: &mut [usize],
        limit: usize,
    ) -> Vec<usize> {
        // Loads that wait for others go after them all. The data in shared memory go before tables.
        let mut queues: BTreeMap<(usize, bool), (VecDeque<usize>, usize)> = BTreeMap::new();
        let mut depths = vec![0; lazy.len()];
        for (position, &number) in lazy.iter().enumerate() {
            let node = &self.graph.nodes[number];
            if let Role::Effect(_) = node.role {
                continue;
            }
            depths[number] = node.operands.iter().map(|&it| depths[it]).max().unwrap_or(0);
            if let Role::Load(memory) = node.role {
                queues.entry((depths[number], memory != SHARED)).or_default().0.push_back(position);
                depths[number] += 1;
            }
        }
        for (now, &number) in lazy.iter().enumerate() {
            for (queue, blocked_until) in queues.values_mut() {
                while let Some(&position) = queue.front().filter(|_| *blocked_until <= now) {
                    let load = lazy[position];
                    if !self.done[load] {
                        let (registers, span) =
                            (self.graph.registers(load), &mut pressure[now..=position]);
                        if !self.is_open(load) {
                            break;
                        } else if let Some(full) =
                            span.iter().rposition(|it| it + registers > limit)
                        {
                            *blocked_until = now + full + 1;
                            break;
                        }
                        span.iter_mut().for_each(|live| *live += registers);
                        self.demand(load);
                    }
                    queue.pop_front();
                }
            }
            self.demand(number);
        }
        self.order
    }
}
