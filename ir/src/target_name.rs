//! Which targets' code runs on which. A build without a back end needs this too, to run packs.
//!
//! A name is a processor followed by the features that it sets, as in `gfx90a:sramecc+:xnack-`.

/// Each generic processor with its members, from "AMDGPU Generic Processors" in the user guide of
/// LLVM 22's back end.
pub const GENERIC_PROCESSORS: [(&str, &[&str]); 6] = [
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    (
        "gfx10-3-generic",
        &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"],
    ),
    (
        "gfx11-generic",
        &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"],
    ),
    ("gfx12-generic", &["gfx1200", "gfx1201"]),
];

/// A target's name without its features.
pub fn processor(target: &str) -> &str {
    target.split_once(':').map_or(target, |(processor, _)| processor)
}

/// The generic processor whose code runs on this one.
pub fn generic(processor: &str) -> Option<&'static str> {
    GENERIC_PROCESSORS.iter().find(|(_, members)| members.contains(&processor)).map(|row| row.0)
}

/// Whether code for the target `code` runs on `device`. A feature that it leaves out may have
/// either setting.
pub fn serves(code: &str, device: &str) -> bool {
    let (ours, theirs) = (processor(code), processor(device));
    let is_set = |feature| device.split(':').any(|it| it == feature);
    (ours == theirs || Some(ours) == generic(theirs)) && code.split(':').skip(1).all(is_set)
}

#[cfg(test)]
mod tests {
    use super::serves;

    #[test]
    fn code_runs_where_its_features_are_set() {
        assert!(serves("gfx90a", "gfx90a:sramecc+:xnack-"));
        assert!(serves("gfx90a:xnack-", "gfx90a:sramecc+:xnack-"));
        assert!(!serves("gfx90a:xnack+", "gfx90a:xnack-") && !serves("gfx90a:xnack-", "gfx90a"));
        assert!(!serves("gfx90a", "gfx942") && !serves("sm_90", "sm_120"));
    }

    #[test]
    fn generic_code_runs_on_the_members_only() {
        assert!(serves("gfx11-generic", "gfx1152") && serves("gfx11-generic", "gfx11-generic"));
        assert!(serves("gfx9-4-generic:xnack-", "gfx950:sramecc+:xnack-"));
        assert!(!serves("gfx9-4-generic:xnack+", "gfx950:sramecc+:xnack-"));
        assert!(!serves("gfx9-generic", "gfx90a") && !serves("gfx1100", "gfx11-generic"));
    }
}
