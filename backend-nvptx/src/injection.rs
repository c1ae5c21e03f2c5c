//! PTX from a user's text, in place of what the compiler made.
//!
//! Only what a launch depends on is read here. The driver assembles the rest when it loads it.

use fftsmith_backend_llvm::{Fault, Listing, Refusal, compile_ir, line_of};
use fftsmith_ir::{Binary, Target};

use crate::processors::Gpu;

/// The directives of an entry point that only bound its registers.
const TUNING: [&str; 2] = [".minnctapersm", ".maxnreg"];

/// A word or a sign, with its line.
type Token<'a> = (usize, &'a str);

/// Compiles `text` if it is LLVM IR, and checks that it can be launched as `original` is.
pub fn inject(
    original: &Binary,
    target: &Target,
    form: Listing,
    text: &str,
) -> Result<Binary, Refusal> {
    let model = String::from_utf8_lossy(&original.code);
    if form == Listing::Assembly {
        check(text, &model, &original.name)?;
        return Ok(Binary { code: text.as_bytes().into(), ..original.clone() });
    }
    let gpu = Gpu::parse(&target.name).map_err(|error| Fault::Target.at(None, error))?;
    let code = compile_ir(text, &gpu)?;
    // Lines of the PTX are not the user's.
    check(&String::from_utf8_lossy(&code), &model, &original.name)
        .map_err(|refusal| Refusal { line: line_of(text, "ptx_kernel"), ..refusal })?;
    Ok(Binary { code: code.into(), ..original.clone() })
}

fn check(text: &str, model: &str, name: &str) -> Result<(), Refusal> {
    let (edited, model) = (tokens(text), tokens(model));
    for directive in [".target", ".address_size"] {
        let [found, wanted] = [&edited, &model]
            .map(|all| all.windows(2).find(|pair| pair[0].1 == directive).map(|pair| pair[1]));
        let [stated, wanted] = [found, wanted].map(|it| it.map_or("missing", |token| token.1));
        if stated != wanted {
            let message = format!("its {directive} is {stated}, not {wanted}");
            return Err(Fault::Target.at(found.map(|token| token.0), message));
        }
    }
    let Some((found, wanted)) = Entry::find(&edited, name).zip(Entry::find(&model, name)) else {
        let message = format!("it has no `.entry {name}(...)` with a body");
        return Err(Fault::Signature.at(line_of(text, ".entry"), message));
    };
    for (what, stated, wanted) in [
        ("parameters", found.parameters, wanted.parameters),
        ("launch bounds", found.bounds, wanted.bounds),
    ] {
        if stated != wanted {
            let message = format!("its {what} are `{stated}`, not `{wanted}`");
            return Err(Fault::Signature.at(Some(found.line), message));
        }
    }
    Ok(())
}

/// The head of an entry point.
struct Entry {
    line: usize,
    /// The types.
    parameters: String,
    /// The directives that shape a launch.
    bounds: String,
}

impl Entry {
    fn find(tokens: &[Token], name: &str) -> Option<Self> {
        let words: Vec<&str> = tokens.iter().map(|token| token.1).collect();
        let start = words.windows(3).position(|it| it == [".entry", name, "("])?;
        let until =
            |from: usize, sign| Some(from + words[from..].iter().position(|&it| it == sign)?);
        let close = until(start, ")")?;
        let (list, head) = (&words[start + 3..close], &words[close + 1..until(close, "{")?]);
        let types = list.split(|&word| word == ",").map(|it| it.get(1).copied().unwrap_or("?"));
        let directives = head.chunk_by(|_, next| !next.starts_with('.'));
        let bounds = directives.filter(|it| !TUNING.contains(&it[0])).map(|it| it.join(" "));
        Some(Self {
            line: tokens[start].0,
            parameters: types.collect::<Vec<_>>().join(", "),
            bounds: bounds.collect::<Vec<_>>().join(" "),
        })
    }
}

/// All but spaces and comments.
fn tokens(text: &str) -> Vec<Token<'_>> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "._$%".contains(c);
    let (mut tokens, mut rest, mut line) = (Vec::new(), text, 1);
    while let Some(first) = rest.chars().next() {
        let past = |end: &str| rest[2..].find(end).map_or(rest.len(), |at| 2 + at + end.len());
        let (length, counts) = match first {
            _ if rest.starts_with("//") => (past("\n"), false),
            _ if rest.starts_with("/*") => (past("*/"), false),
            _ if is_in_word(first) => (rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        let piece;
        (piece, rest) = rest.split_at(length);
        tokens.extend(counts.then_some((line, piece)));
        line += piece.matches('\n').count();
    }
    tokens
}
