"""The same work on Pumice, on its peers and in hand-written C. docs/performance.md describes the method.

work.py      the inputs of each job, and the check of its result
everyday.py  those of the jobs whose values start unpacked; frame/ is the whole frame
rows.py      the rows of the table, and their targets
libraries/   each library's ways of doing the jobs; baseline/ is the C behind one of them
claims.py    what is measured of Pumice alone
timing.py    the clock
worker.py    one library in one process; __main__.py starts them
scores.py    best times, which report.py and chart.py show
calls.py     a program of its own, which times every call that a frame can make
"""
