//! `fftsmith explain`.

use fftsmith::Step;
use serde_json::{Value, json};

use crate::arguments::Explain;
use crate::error::Error;
use crate::files::plan_file::PlanFile;
use crate::report;

pub fn explain(Explain { job, json, dot, ranks }: &Explain) -> Result<(), Error> {
    if let Some(ranks) = *ranks {
        return super::explain_ranks::explain(job, ranks as usize, *json);
    }
    let plan = PlanFile::read(&job.source.plan)?;
    let explanation = plan.check(job.compiler()?.explain(&plan.graph))?;
    let (hash, target) = (plan.graph.hash().to_string(), &job.target);
    let text = if *json {
        let report = json!({
            "hash": hash,
            "target": target,
            "kernels": explanation.steps.iter().map(kernel).collect::<Value>(),
            "rules": explanation.rules,
            "bytes": explanation.bytes,
            "minimum_bytes": explanation.minimum_bytes,
            "workspace_bytes": explanation.workspace_bytes,
            "table_bytes": explanation.table_bytes,
            "extents": explanation.extents.iter().cloned().collect::<Value>(),
        });
        format!("{report:#}")
    } else if *dot {
        explanation.to_dot()
    } else {
        format!("`{}` for {target}\n{hash}\n\n{explanation}", plan.graph.name().escape_debug())
    };
    report::print(text.trim_end())
}

fn kernel(Step { name, nodes, holds, plan, rules, bytes, .. }: &Step) -> Value {
    json!({ "name": name, "nodes": nodes, "holds": holds, "plan": plan, "rules": rules, "bytes": bytes })
}
