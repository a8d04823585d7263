from kcipt_ci.regression.columns import Column, Variable

FORK = {("a", "-->", "c"), ("b", "-->", "c"), ("c", "-->", "d")}


def edges(found):
    return {(row.source, row.kind, row.target) for row in found.edges.itertuples()}


def skeleton(found):
    return {frozenset((source, target)) for source, _, target in edges(found)}


def lagged(found):
    return {(row.source, row.target, row.lag) for row in found.edges.itertuples()}


def variable(array):
    return Variable(map(Column, array.reshape(len(array), -1).T), len(array))
