"""Where the time goes and what to change, from Call records as JSON. The report and the page share it.

Records flow one way:

    record    decodes the fields that the analysis reads, from a log of any release
    figures   reduces one record to numbers
    group     keeps those numbers, and tallies, for one route and model; `runs` keeps them by session or trace
    money     reads what each call cost, and adds that up
    split     divides a group's typical call into waiting, prefill and decode
    advice    picks the fixes that fit the split and the tallies
    summary   lays one group out as JSON
    findings  judges each call, and watches the verdicts in the order of the calls' ends; `watching` gives that order
    analysis  holds the groups and ranks their advice as findings; `baseline` compares two analyses

A *group* is always the calls of one route and model. None is unknown, never zero.
"""
