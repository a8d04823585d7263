"""Load kcipt_ci as if NumPy's default integer were int32, as it is in NumPy 1 on Windows.

Call `imitate` in a fresh process, before the import. It rewrites the source, but for the compiled loops, so that a
call to NumPy returns int32 wherever it would there, and so that an overflow of int32 raises.
"""

import ast
import builtins
import operator
import sys
from importlib.machinery import SourceFileLoader

import numpy as np

# These return positions or draws, which have 64 bits on every 64-bit platform.
WIDE = {"argmax", "argmin", "argpartition", "argsort", "bincount", "choice", "flatnonzero", "integers", "lexsort"}
WIDE |= {"count_nonzero", "int64", "ravel_multi_index", "searchsorted"}
OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.MatMult: "matmul", ast.Pow: "pow"}
OPERATORS |= {ast.LShift: "lshift"}
NUMPY = np.ndarray | np.generic


def has_type(value, dtype):
    return isinstance(value, NUMPY) and value.dtype == dtype


def is_wide(value):
    if isinstance(value, list | tuple):
        return any(map(is_wide, value))
    return value is np.int64 or (isinstance(value, np.dtype) and value == np.int64) or has_type(value, np.int64)


def call(function, /, *args, **kwargs):
    result, owner = function(*args, **kwargs), getattr(function, "__self__", None)
    if not has_type(result, np.int64) or not hasattr(function, "__name__") or function.__name__ in WIDE:
        return result
    in_numpy = isinstance(owner, NUMPY | np.random.Generator) or getattr(np, function.__name__, None) is function
    # These take their type from their first argument alone, and a range from the values of its ends.
    sources = {"repeat": args[:1], "tile": args[:1], "arange": (), "permutation": args[:1]}.get(function.__name__, args)
    if int in [each for each in (*args, *kwargs.values()) if isinstance(each, type)]:
        owner, sources = None, ()
    if not in_numpy or is_wide([owner, *sources, *kwargs.values(), *(a for a in args if isinstance(a, type))]):
        return result
    if np.any(result.astype(np.int32) != result):
        raise OverflowError(f"{function.__name__} overflows int32")
    return result.astype(np.int32)


def compute(name, a, b):
    result = getattr(operator, name)(a, b)
    if has_type(result, np.int32) and np.any(result != getattr(operator, name)(np.int64(a), np.int64(b))):
        raise OverflowError(f"{name} overflows int32")
    return result


class Rewriter(ast.NodeTransformer):
    def visit_FunctionDef(self, node):
        is_loop = any(ast.unparse(each).startswith("compiled") for each in node.decorator_list)
        return node if is_loop else self.generic_visit(node)

    def visit_Call(self, node):
        if isinstance(self.generic_visit(node).func, ast.Attribute):
            node.func, node.args = ast.Name("_narrow_call", ast.Load()), [node.func, *node.args]
        return node

    def visit_BinOp(self, node):
        if (name := OPERATORS.get(type(self.generic_visit(node).op))) is None:
            return node
        arguments = [ast.Constant(name), node.left, node.right]
        return ast.copy_location(ast.Call(ast.Name("_narrow_compute", ast.Load()), arguments, []), node)


def imitate():
    assert "kcipt_ci" not in sys.modules
    get_code = SourceFileLoader.get_code

    def rewritten(loader, name):
        if not name.startswith("kcipt_ci."):
            return get_code(loader, name)
        tree = Rewriter().visit(ast.parse(loader.get_source(name)))
        return compile(ast.fix_missing_locations(tree), loader.path, "exec")

    builtins._narrow_call, builtins._narrow_compute, SourceFileLoader.get_code = call, compute, rewritten
