//! Results, printed as they come and copied to a CSV file.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::Outcome;

/// The width of the first column, which names the row.
const NAME_WIDTH: usize = 22;

pub struct Table {
    columns: &'static [&'static str],
    csv: Option<File>,
    failures: Vec<String>,
}

impl Table {
    /// Prints the heading. A last column for remarks is implied.
    pub fn new(columns: &'static [&'static str], csv: Option<&Path>) -> Outcome<Self> {
        let create = |path| File::create(path).map_err(|error| format!("{path:?}: {error}"));
        let mut table = Self { columns, csv: csv.map(create).transpose()?, failures: Vec::new() };
        let titles: Vec<_> = columns.iter().map(|&title| title.into()).collect();
        table.row("case", &titles, "remark")?;
        Ok(table)
    }

    pub fn row(&mut self, name: &str, cells: &[String], remark: &str) -> Outcome<()> {
        let (mut line, mut record) = (format!("{name:NAME_WIDTH$}"), name.to_owned());
        for (index, title) in self.columns.iter().enumerate() {
            record += ",";
            if let Some(cell) = cells.get(index) {
                line += &format!(" {cell:>0$}", title.len().max(7));
                record += cell;
            }
        }
        writeln!(std::io::stdout(), "{}", format!("{line} {remark}").trim_end())?;
        if let Some(csv) = &mut self.csv {
            writeln!(csv, "{record},\"{}\"", remark.replace('"', "\"\""))?;
        }
        Ok(())
    }

    /// A row that fails the run, with what figures it has.
    pub fn failure(&mut self, name: &str, cells: &[String], reason: &str) -> Outcome<()> {
        self.failures.push(name.into());
        self.row(name, cells, &format!("FAILED: {}", reason.replace('\n', " ")))
    }

    /// An error if any row failed.
    pub fn finish(self) -> Outcome<()> {
        match self.failures.len() {
            0 => Ok(()),
            count => Err(format!("{count} failed: {}", self.failures.join(" ")).into()),
        }
    }
}
