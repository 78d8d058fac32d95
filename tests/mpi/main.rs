//! Runs the tests of `ranks` under `mpirun`, each in several copies of this program.

#[cfg(all(feature = "cuda", target_os = "linux"))]
mod cuda;
#[path = "../support/missing.rs"]
#[allow(dead_code)]
mod missing;
mod ranks;

use std::process::Command;

/// As [`job_with`], for a test of `ranks`; or `None` if there is no such device.
fn job(test: &str, ranks: usize, device: &str) -> Option<(bool, String)> {
    missing::unless_missing(device, ka::Device::named(device))?;
    Some(job_with(&format!("ranks::{test}"), ranks, &[("KA_DEVICE", device)]))
}

/// Whether a job with these environment variables passes, and all that it prints.
fn job_with(test: &str, ranks: usize, variables: &[(&str, &str)]) -> (bool, String) {
    let mut command = Command::new("mpirun");
    // Only Open MPI reads these, and other MPIs need nothing like them.
    let settings = [
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
        ("OMPI_MCA_mpi_yield_when_idle", "1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_pml", "ob1"),
    ];
    command.envs(settings).env("MPIEXEC_TIMEOUT", "600").envs(variables.iter().copied()).env("RAYON_NUM_THREADS", "1");
    command.args(["-n", &ranks.to_string()]).arg(std::env::current_exe().unwrap());
    let output = command.args([test, "--exact", "--ignored", "--nocapture"]).output();
    let output = output.expect("the feature `mpi` is tested with `mpirun`");
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

fn assert_passes(test: &str, ranks: usize, device: &str) {
    let Some((passes, text)) = job(test, ranks, device) else { return };
    assert!(passes && text.matches("1 passed").count() == ranks, "{ranks} ranks on {device}:\n{text}");
}

#[test]
fn one_to_eight_ranks_on_the_cpu_give_the_results_of_one() {
    [1, 2, 3, 4, 8].into_iter().for_each(|ranks| assert_passes("everything", ranks, "cpu:closures"));
    assert_passes("everything", 2, "cpu:native");
}

#[test]
fn ranks_on_gpus_give_the_results_of_one() {
    assert_passes("everything", 2, "wgpu");
    assert_passes("everything", 3, "cuda");
}

#[test]
fn an_exchange_lets_mpi_advance_and_minds_only_its_own_faults() {
    assert_passes("the_interior_runs_in_slabs_until_all_ranks_have_voted", 2, "cpu:closures");
    for device in ["cpu:closures", "cuda"] {
        assert_passes("a_fault_in_another_array_leaves_an_exchange_alone", 2, device);
    }
}

#[test]
fn a_failure_on_one_rank_ends_the_job_with_its_message() {
    let failures = [
        ("one_rank_reads_its_fault", "on rank 1: index [99] is outside"),
        ("one_rank_ends_early", "rank 0 is at a barrier, but rank 1 has come to its end"),
        ("one_rank_panics_in_an_exchange", "in the interior"),
        ("one_rank_fails_while_another_is_stuck", "Error on rank 1: no input"),
    ];
    for (test, message) in failures {
        let Some((passes, text)) = job(test, 2, "cpu:closures") else { return };
        assert!(!passes && text.contains(message) && !text.contains("time limit"), "{test}:\n{text}");
    }
}
