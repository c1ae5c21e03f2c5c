//! Sums and products of indices, in the normal form: sorted terms, each atom once, and no zeros.

use std::ops::{Add, Mul, Neg, Sub};

use super::{Atom, Index, Kind, Multiples};

impl Index {
    pub(super) fn normalized(mut terms: Multiples, constant: i64) -> Self {
        terms.sort_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            if same {
                kept.1 = kept.1.wrapping_add(next.1);
            }
            same
        });
        terms.retain(|term| term.1 != 0);
        Self { terms, constant }
    }

    fn plus(mut self, other: Self) -> Self {
        self.constant = self.constant.wrapping_add(other.constant);
        if other.terms.is_empty() {
            return self;
        }
        if self.terms.is_empty() {
            return Self { terms: other.terms, constant: self.constant };
        }
        self.terms.extend(other.terms);
        Self::normalized(self.terms, self.constant)
    }

    pub(super) fn scaled(mut self, factor: i64) -> Self {
        if factor == 1 {
            return self;
        }
        self.terms.iter_mut().for_each(|term| term.1 = term.1.wrapping_mul(factor));
        self.terms.retain(|term| term.1 != 0);
        self.constant = self.constant.wrapping_mul(factor);
        self
    }

    fn times(self, other: Self) -> Self {
        if let Some(factor) = other.as_const() {
            return self.scaled(factor);
        }
        let mut terms = other.clone().scaled(self.constant).terms;
        for (a, p) in &self.terms {
            terms.push((a.clone(), p.wrapping_mul(other.constant)));
            for (b, q) in &other.terms {
                let mut factors = [a.factors(), b.factors()].concat();
                factors.sort();
                terms.push((Atom::new(Kind::Product(factors)), p.wrapping_mul(*q)));
            }
        }
        Self::normalized(terms, self.constant.wrapping_mul(other.constant))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $body:expr;)*) => {$(
        impl<T: Into<Index>> $trait<T> for Index {
            type Output = Index;
            fn $method(self, other: T) -> Index {
                $body(self, other.into())
            }
        }

        impl<T: Into<Index>> $trait<T> for &Index {
            type Output = Index;
            fn $method(self, other: T) -> Index {
                $body(self.clone(), other.into())
            }
        }
    )*};
}

operators! {
    Add add Index::plus;
    Sub sub |a: Index, b: Index| a.plus(b.scaled(-1));
    Mul mul Index::times;
}

impl Neg for &Index {
    type Output = Index;
    fn neg(self) -> Index {
        self.clone().scaled(-1)
    }
}

impl<T: Into<Self>> std::iter::Sum<T> for Index {
    fn sum<I: Iterator<Item = T>>(items: I) -> Self {
        items.fold(Self::default(), Add::add)
    }
}

impl<T: Into<Self>> std::iter::Product<T> for Index {
    fn product<I: Iterator<Item = T>>(items: I) -> Self {
        items.fold(1.into(), Mul::mul)
    }
}
