"""Each of the manual's 43 mistakes is made by a test, unless the lab can't show it."""

import re

from tests.support.lab import REPOSITORY

MADE_BY = {
    "a_file_from_windows_gives_the_same": [1],
    "a_directive_below_a_command_stops_a_run_only_if_the_job_would_miss_it": [2],
    "only_a_sure_failure_is_an_error_for_run": [3, 4],
    "a_waiting_job_runs_the_code_it_was_submitted_with_and_the_next_finds_its_checkpoint": [5],
    "a_mistake_is_one_warning": [6, 11, 12],
    "what_slurm_would_refuse_or_never_start": [7, 8, 19, 21],
    "what_was_built_for_another_system": [9, 10, 30],
    "a_taken_port_a_purged_folder_of_logs_and_the_users_own_packages_harm_nothing": [13, 25],
    "programs_modules_and_pytorch": [14, 27, 29],
    "one_task_a_node_gets_what_torchrun_needs": [15],
    "a_pbs_script_keeps_its_request_and_gets_code_and_after": [16],
    "every_nodes_scratch_is_copied_out_and_then_cleaned_even_after_a_cancel": [17],
    "lines_come_at_once_term_comes_once_and_the_working_folder_is_fetched": [18],
    "a_budget_counts_live_runs_and_submit_warns_of_a_shared_folder": [20],
    "a_crash_before_tee_fails_the_run_and_its_child_never_starts": [22],
    "inputs_mounts_and_outputs": [23, 24, 26],
    "preflight_looks_from_inside": [28],
    "what_only_a_rehearsal_shows": [31, 32, 38],
    "a_failed_rehearsal_ends_the_real_run_with_no_client": [33],
    "host_memory_and_the_time_limit_are_told_apart": [35, 39, 40],
    "after_a_preemption_both_attempts_are_in_the_log_and_the_last_decides": [41],
    "one_failing_rank_stops_the_others_and_gives_the_job_its_status": [42],
    "what_is_stopped_or_idle_frees_its_gpus_and_is_no_drift": [43],
}
NEED_A_REAL_GPU = [34, 36, 37]


def test_no_mistake_of_the_manual_is_without_its_test():
    rows = re.findall(r"(?m)^\| (\d+) \|", (REPOSITORY / "docs/mistakes.md").read_text())
    tests = "".join(file.read_text() for file in (REPOSITORY / "tests").glob("*/test_*.py"))
    assert sorted([*NEED_A_REAL_GPU, *(row for made in MADE_BY.values() for row in made)]) == list(map(int, rows))
    assert [name for name in MADE_BY if f"def test_{name}(" not in tests] == []
