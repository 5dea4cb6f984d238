from cutline.cli.rule_command import number, rule_command
from cutline.rules.presets.band import BandRule
from cutline.rules.run.combined import band

command = rule_command(
    band,
    BandRule,
    "Allow low scores, block high ones, and review those between.",
    assume=("reviewer_cost", "volume"),
    allow_below=number("Measure this threshold, in place of tuning it."),
    block_from=number("Likewise, the one for blocking."),
    reviewer_cost=number("Dollars a review."),
    volume=number("Requests a month; default: that of the cases' times."),
)
