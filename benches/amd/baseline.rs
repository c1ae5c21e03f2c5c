//! Reads the counts of rocFFT's kernels.

use fftsmith::DType;

use crate::Outcome;

const INSTRUCTIONS: [&str; 3] = ["valu_per_transform", "lds_per_transform", "global_per_transform"];

/// A batch of forward, contiguous, complex transforms.
pub struct Case {
    pub length: usize,
    pub dtype: DType,
    pub target: String,
    /// rocFFT's vector, LDS and global instructions, times the wave size, for each transform.
    pub instructions: [f64; 3],
}

impl Case {
    pub fn name(&self) -> String {
        format!("{} f{} {}", self.length, 4 * self.dtype.size(), self.target)
    }
}

/// The rows of a CSV file whose first line names its columns.
pub fn read(path: &str) -> Outcome<Vec<Case>> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
    let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let (_, titles) = lines.next().ok_or(format!("{path} is empty"))?;
    let located = |(number, line)| {
        case(titles, line).map_err(|error| format!("{path}, line {number}: {error}").into())
    };
    lines.map(located).collect()
}

fn case(titles: &str, line: &str) -> Outcome<Case> {
    let cell = |wanted: &str| {
        let mut cells = titles.split(',').zip(line.split(','));
        let cell = cells.find(|(title, _)| title.trim() == wanted);
        cell.map(|(_, cell)| cell.trim()).ok_or(format!("there is no `{wanted}`"))
    };
    let count = |title: &str| -> Outcome<u32> {
        let number = cell(title)?.parse().ok().filter(|&number| number > 0);
        Ok(number.ok_or(format!("`{title}` is not a positive integer"))?)
    };
    let dtype = match cell("precision")? {
        "f32" => DType::Complex64,
        "f64" => DType::Complex128,
        other => return Err(format!("the precision `{other}` is neither f32 nor f64").into()),
    };
    let [vector, lds, global] = INSTRUCTIONS.map(count);
    Ok(Case {
        length: count("length")? as usize,
        dtype,
        target: cell("target")?.to_owned(),
        instructions: [vector?, lds?, global?].map(f64::from),
    })
}
