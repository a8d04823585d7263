from copy import copy
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.adjustment import perfect_result
from benchmarks.problems import autoregressive
from kcipt_ci.api.discovery import Discovery, record_of
from kcipt_ci.citest.options import Options
from kcipt_ci.data import timeline
from kcipt_ci.data.encoding import as_frame, as_table
from kcipt_ci.data.table import Table
from kcipt_ci.detect import time_axis
from kcipt_ci.detect.screening import screen
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.measurer import strengths
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.record.reading import Reading
from kcipt_ci.record.record import Record
from kcipt_ci.regression.columns import Column, Variable
from kcipt_ci.report.document import TABLES

FORK = {("a", "-->", "c"), ("b", "-->", "c"), ("c", "-->", "d")}


def edges(found):
    return {(row.source, row.kind, row.target) for row in found.edges.itertuples()}


def skeleton(found):
    return {frozenset((source, target)) for source, _, target in edges(found)}


def lagged(found):
    return {(row.source, row.target, row.lag) for row in found.edges.itertuples()}


def cross(found):
    return {link for link in lagged(found) if link[0] != link[1]}


def linked(rng, memory=0.5, lag=1, n=480):
    """Return four series: x acts on y, and w and v are unrelated."""
    table = pd.DataFrame(autoregressive(rng, n, [memory] * 4), columns=list("xywv"))
    return table.assign(y=table.y + lfilter([0] * lag + [0.4], [1, -memory], table.x))


def corrections(found):
    return {each.kind: each for each in record_of(found).corrections}


def variable(array):
    return Variable(map(Column, array.reshape(len(array), -1).T), len(array))


def measure(x, y, *z):
    """Return the strength and the sign of a link between numbers."""
    table = Table(tuple(range(2 + len(z))), np.array([x, y, *z]), (False,) * (2 + len(z)))
    query = Query.from_columns([0], [1], table.names[2:])
    return dict(strengths(Engine(table, Options()), table, [query]))[query][0]


def perfect(arcs, algorithm="pc", **knowledge):
    """Search a DAG written like "ab bc" with a perfect test. Capital letters are hidden."""
    dag = nx.DiGraph(map(tuple, arcs.split()))
    return perfect_result(dag, sorted(filter(str.islower, dag)), algorithm, **knowledge)


def edited(found, **fields):
    """Return a result, without its data, whose record has these fields."""
    return Discovery(replace(record_of(found), **fields))


def with_edges(found, table):
    copied = copy(found)
    copied.edges = table
    return copied


def made_up_record(names, evidence, lags=()):
    tables = dict.fromkeys(TABLES, evidence)
    return Record(algorithm="pc", alpha=0.05, names=tuple(names), reading=Reading(lags=tuple(lags)), **tables)


def read_series(*arguments):
    """Return what `timeline.read` does, with the findings in the place of the axis."""
    frame, line, axis = timeline.read(*arguments)
    return frame, line, list(time_axis.find(frame, line, axis))


def screened(data, **keywords):
    return screen(as_frame(data), as_table(data, **keywords))
