//! The gradients of reductions, running sums and contractions.

use crate::dag::Reduction;
use crate::dtype::DType;
use crate::error::Kind;
use crate::operation::{Arg, Operation, Setting};
use crate::options::SliceOptions;
use crate::size::Size;
use crate::step::Step;
use crate::subscripts::Subscripts;
use crate::value::Value;

impl<'b> Step<'b> {
    pub(crate) fn through_reduction(
        &self,
        kind: Reduction,
        g: Value<'b>,
        dtype: DType,
    ) -> Result<Value<'b>, Kind> {
        let mut shape = self.shape(0).to_vec();
        let axes = self.options().axes(shape.len())?;
        let mut count = Size::from(1);
        for &axis in &axes {
            count = &count * &std::mem::replace(&mut shape[axis], 1.into());
        }
        let g = g.reshape(self.lengths(&shape));
        Ok(match kind {
            Reduction::Mean => g / self.number(&count, dtype.precision().unwrap_or(dtype)),
            // Ties share the gradient evenly.
            Reduction::Amax | Reduction::Amin => {
                let extreme = self.statement(self.index).reshape(self.lengths(&shape));
                let ties = extreme.eq(self.operand(0)).cast(dtype);
                ties * (g / ties.sum(axes.iter().map(|&axis| axis as i64), true))
            }
            Reduction::Sum | Reduction::ArgMax | Reduction::ArgMin => g,
        })
    }

    pub(crate) fn through_cumsum(&self, g: Value<'b>) -> Result<Value<'b>, Kind> {
        let axis = self.options().required_axis(self.shape(0).len())? as i64;
        let reversed = |x: Value<'b>| x.slice(SliceOptions::new().axis(axis).step(-1));
        Ok(reversed(reversed(g).cumsum(axis)))
    }

    pub(crate) fn subscripts(&self) -> Result<Subscripts, Kind> {
        let ranks = [0, 1].map(|place| self.shape(place).len());
        match self.options().text("subscripts") {
            Some(text) => Subscripts::parse(text, ranks),
            None => Subscripts::of_product(ranks),
        }
    }

    pub(crate) fn through_product(&self, place: usize, g: Value<'b>) -> Result<Value<'b>, Kind> {
        let Subscripts { operands, result } = self.subscripts()?;
        let (own, other) = (&operands[place], &operands[1 - place]);
        let mut factor = self.operand(1 - place);
        if let (Arg::Value(z), true) =
            (self.call.args[1 - place], self.dtype(1 - place).is_complex())
        {
            factor = self.statement(z).conj().into();
        }
        // An axis that only this operand has was summed first, and the gradient is even along it.
        let is_shared = |label: &_| result.contains(label) || other.contains(label);
        let shared = own.iter().copied().filter(is_shared).collect();
        let subscripts = Subscripts { operands: [result.clone(), other.clone()], result: shared };
        let settings = vec![("subscripts", Setting::Text(subscripts.text()))];
        let product = self.apply(Operation::Einsum, &[g.into(), factor], settings);
        let shape = self.recorder.edit(|draft| Ok(draft.node(product.index).shape.clone()));
        let mut extents = shape.into_iter().flatten();
        let extent = |label| is_shared(label).then(|| extents.next()).flatten().unwrap_or(1.into());
        Ok(product.reshape(self.lengths(&Vec::from_iter(own.iter().map(extent)))))
    }
}
