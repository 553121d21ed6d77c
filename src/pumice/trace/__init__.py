"""Shows the scheduler's and the tracker's work.

    tracing.py     Trace, the public object
    tap.py         copies what each submit planned, and collects its timestamps
    records.py     what a trace is made of
    ranges.py      names for resources and their parts
    history.py     who last touched each range
    analysis.py    from the copies to the records: finds the commands on either side of each barrier
    wording.py     why a barrier is there, in words
    table.py       as text
    page.py        as JSON, and as a page with page.html, page.css and page.js
    script.py      `pumice trace`

Only the first two are imported until a trace is read.
"""
