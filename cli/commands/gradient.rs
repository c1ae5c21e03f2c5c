//! `fftsmith gradient`.

use fftsmith_dsl::tracing::gradient_type;

use crate::arguments::Gradient;
use crate::error::Error;
use crate::files::plan_file::PlanFile;
use crate::files::{output, staging};
use crate::report;

pub fn gradient(Gradient { plan, inputs, out }: &Gradient) -> Result<(), Error> {
    let plan = PlanFile::read(plan)?;
    let all = plan.graph.inputs().iter().filter(|port| gradient_type(port.dtype()).is_some());
    let gradient = match inputs.is_empty() {
        true => plan.graph.gradient(all.map(|port| port.name())),
        false => plan.graph.gradient(inputs),
    };
    let text = plan.check(gradient)?.to_json();
    let Some(out) = out else { return report::print(text.trim_end()) };
    output::write(out, |file| file.write_all(text.as_bytes()))?;
    staging::commit()
}
