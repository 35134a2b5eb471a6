"""Plays the scenarios on the cluster that rig/cluster started. A scenario may return a remark for its line."""

import sys
import time
import traceback

import availability
import board
import gangs
import guests
import jobs
import lifecycle
import logs
import site_setup

SCENARIOS = [
    guests.spot_pod_gets_sigterm_and_the_owner_runs,
    guests.guest_reads_its_deadline,
    guests.hanging_guest_does_not_hold_the_owner,
    guests.guest_with_a_finalizer_does_not_hold_the_owner,
    guests.deployment_with_a_node_name_does_not_starve_the_owner,
    gangs.pods_of_a_gang_start_together,
    jobs.displaced_job_saves_on_sigterm_and_resumes,
    jobs.pods_of_a_job_on_two_nodes_find_each_other,
    board.deployed_board_shows_the_pool_and_names_no_pod,
    availability.rolling_upgrade_fails_no_request,
    availability.upgrade_without_changes_keeps_the_ca,
    availability.lost_certificate_is_issued_again,
    availability.mismatched_key_is_replaced,
    availability.ca_rotates_with_overlap,
    availability.follower_takes_over_from_a_killed_leader,
    availability.network_plugin_and_operator_start_unaided,
    # Last, since it leaves nothing for another scenario to use.
    lifecycle.uninstall_blocks_nothing,
]


def play(scenario, prepare=lambda: None):
    name = scenario.__name__
    started = time.time()
    try:
        prepare()
        remark = scenario()
    except Exception:
        print(f"FAIL {name} ({time.time() - started:.0f} s)")
        traceback.print_exc(file=sys.stdout)
        logs.dump(since=started)
        return False
    print(f"ok   {name} ({time.time() - started:.0f} s)" + (f": {remark}" if remark else ""))
    return True


def main(filters):
    install = lifecycle.chart_installs_under_restricted_pod_security
    for text in filters:
        if not any(text in scenario.__name__ for scenario in [install, *SCENARIOS]):
            sys.exit(f"no scenario has {text!r} in its name")
    chosen = [s for s in SCENARIOS if not filters or any(text in s.__name__ for text in filters)]

    logs.keep_operator_logs()
    results = [play(install)]
    for scenario in chosen:
        if results[0]:
            results.append(play(scenario, prepare=site_setup.reset))
        else:
            print(f"FAIL {scenario.__name__}: not run, since the install failed")
            results.append(False)
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(0 if all(results) else 1)


main(sys.argv[1:])
