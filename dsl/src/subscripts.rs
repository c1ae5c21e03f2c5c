//! The subscripts of `einsum`, such as `bij,bjk->bik`.

use crate::error::Kind;

/// What an axis is called.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Label {
    /// One of those that `...` stands for, counted from the last.
    Ellipsis(std::cmp::Reverse<usize>),
    Letter(char),
}

/// The label of each axis.
pub(crate) struct Subscripts {
    pub(crate) operands: [Vec<Label>; 2],
    pub(crate) result: Vec<Label>,
}

impl Subscripts {
    /// For operands of these ranks.
    pub(crate) fn parse(text: &str, ranks: [usize; 2]) -> Result<Self, Kind> {
        let refusal = |expected| Kind::invalid("subscripts", expected, format_args!("{text:?}"));
        let compact = text.replace(' ', "");
        let (operands, result) =
            compact.split_once("->").map_or((&compact[..], None), |(a, b)| (a, Some(b)));
        let (a, b) = operands.split_once(',').ok_or_else(|| refusal("those of two operands"))?;
        let operand = |term: &str, rank: usize| {
            let letters = term.replacen("...", "", 1).len();
            let labels = labels(term, rank.saturating_sub(letters)).map_err(refusal)?;
            let fits = labels.len() == rank;
            fits.then_some(labels).ok_or_else(|| refusal("one letter for each axis"))
        };
        let operands = [operand(a, ranks[0])?, operand(b, ranks[1])?];
        let mut all = operands.concat();
        all.sort_unstable();
        let is_free = |run: &&[Label]| run.len() == 1 || matches!(run[0], Label::Ellipsis(_));
        let free = Vec::from_iter(all.chunk_by(|a, b| a == b).filter(is_free).map(|run| run[0]));
        let unnamed = free.iter().filter(|it| matches!(it, Label::Ellipsis(_))).count();
        let result = match result {
            Some(term) if unnamed > 0 && !term.contains("...") => {
                return Err(refusal("written with `...` in the result too"));
            }
            Some(term) => labels(term, unnamed).map_err(refusal)?,
            None => free,
        };
        if result.iter().any(|label| !all.contains(label)) {
            return Err(refusal("such that each letter of the result is in an operand"));
        }
        Ok(Self { operands, result })
    }

    /// A text that says the same in letters alone.
    pub(crate) fn text(&self) -> String {
        let all = self.operands.concat();
        let letter =
            |label| char::from(b'a' + all.iter().position(|it| it == label).unwrap_or(0) as u8);
        let [a, b] = self.operands.each_ref().map(|it| String::from_iter(it.iter().map(letter)));
        format!("{a},{b}->{}", String::from_iter(self.result.iter().map(letter)))
    }

    /// Those of `matmul`.
    pub(crate) fn of_product(ranks: [usize; 2]) -> Result<Self, Kind> {
        let text = match ranks {
            [0, _] | [_, 0] => return Err(Kind::invalid("args", "arrays", "a scalar")),
            [1, 1] => "k,k->",
            [1, _] => "k,...kj->...j",
            [_, 1] => "...ik,k->...i",
            _ => "...ik,...kj->...ij",
        };
        Self::parse(text, ranks)
    }
}

/// The labels of one term, in which `...` stands for `unnamed` axes, or else what it should be.
fn labels(term: &str, unnamed: usize) -> Result<Vec<Label>, &'static str> {
    let (before, unnamed, after) =
        term.split_once("...").map_or((term, 0, ""), |(a, b)| (a, unnamed, b));
    let mut seen = Vec::new();
    for letter in before.chars().chain(after.chars()) {
        if !letter.is_ascii_alphabetic() {
            return Err("letters, such as \"ij,jk->ik\"");
        } else if seen.contains(&Label::Letter(letter)) {
            return Err("without a letter twice in one term");
        }
        seen.push(Label::Letter(letter));
    }
    let dots = (0..unnamed).rev().map(|place| Label::Ellipsis(std::cmp::Reverse(place)));
    seen.splice(before.len()..before.len(), dots);
    Ok(seen)
}
