"""Runs deploy/alerts.yaml through promtool, on the series that a real worker exports."""

import re
import subprocess

import pytest
import yaml

from rating_worker.queries.survey import LEFTOVERS, LOSSES
from rating_worker.worker.monitor import Monitor
from tests.support.docs import sections
from tests.support.servers import ROOT

FILE = ROOT / "deploy" / "alerts.yaml"
ALERT_OF_PROBLEM = {
    "emptied": "RatingBothStoresLost",
    "rolled_back": "RatingBothStoresLost",
    "entries_lost": "RatingEntriesLost",
    "log_recreated": "RatingEntriesLost",
    "unarchived": "RatingDatabaseLacksHistory",
    "log_group": "RatingTrimmingHeldBack",
    "changes_group": "RatingTrimmingHeldBack",
    "staged_keys": "RatingStagedKeysLeft",
    "ids_ahead": "RatingIdsAhead",
    "pools_full": "RatingPoolsFull",
    "erasure_unannounced": "RatingErasureUnannounced",
    "delivery": "RatingWebhookFailing",
    "backfill_unfinished": "RatingBackfillUnfinished",
}
# A series, its value at each minute up to the 30th, and the alert that fires then.
CASES = [
    ("rating_ready", "1x30", None),
    ("rating_ready", "stale", "RatingWorkersGone"),
    ("rating_ready", "0x30", "RatingRedisFailing"),
    ("rating_lag_seconds", "0+60x30", "RatingLagging"),
    ("rating_rejecting", "1x30", "RatingEntriesRejected"),
    *((f"rating_problem:{kind}", "1x30", alert) for kind, alert in ALERT_OF_PROBLEM.items()),
    ("rating_problem:emptied", "1x25 0x4", None),
]
for counter, alert in [
    ("rating_lost_entries_total", "RatingEntriesLost"),
    ("rating_log_restarts_total", "RatingEntriesLost"),
    ("rating_dead_letters_total", "RatingEntriesRejected"),
]:
    CASES += [
        (counter, "0x25 3x4", alert),
        # A new worker, which had counted them before its first scrape.
        (counter, "_x26 3x4", alert),
        (counter, "0 3x29", None),
    ]


def healthy_series():
    series = {}
    for family in Monitor("x").registry.collect():
        for sample in family.samples:
            if sample.labels.keys() <= {"realm", "kind"} and sample.name.startswith("rating_"):
                name = ":".join([sample.name, *filter(None, [sample.labels.get("kind")])])
                series[name] = "0x30"
    return series | {"rating_ready": "1x30"}


def selector(name):
    metric, _, kind = name.partition(":")
    return f'{metric}{{realm="x", kind="{kind}"}}' if kind else f'{metric}{{realm="x"}}'


def test_each_problem_has_an_alert_and_each_alert_a_recipe():
    assert set(ALERT_OF_PROBLEM) == {*LOSSES, *LEFTOVERS}
    assert {name for name, _, _ in CASES} <= healthy_series().keys()
    (group,) = yaml.safe_load(FILE.read_text())["groups"]
    assert {rule["alert"] for rule in group["rules"]} == {alert for *_, alert in CASES if alert}
    for rule in group["rules"]:
        page, anchor = rule["annotations"]["runbook"].split("#")
        assert anchor in sections(ROOT / page)
        assert set(re.findall(r"rating_\w+", rule["expr"])) <= {n.split(":")[0] for n, *_ in CASES}


@pytest.mark.slow
def test_each_trouble_fires_its_alert_and_no_other(tmp_path):
    cases = [
        {
            "name": f"{name} {values}",
            "interval": "1m",
            "input_series": [
                {"series": selector(each), "values": its_values}
                for each, its_values in (healthy_series() | {name: values}).items()
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "30m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}]
                    * bool(alert),
                }
            ],
        }
        for name, values, alert in CASES
    ]
    (tmp_path / "cases.yaml").write_text(
        yaml.safe_dump({"rule_files": [str(FILE)], "tests": cases})
    )
    for arguments in (["check", "rules", FILE], ["test", "rules", tmp_path / "cases.yaml"]):
        done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
