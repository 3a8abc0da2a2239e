"""Decimal arithmetic. The expression is parsed and never run as Python."""

import ast
import decimal
from decimal import Decimal
from typing import Annotated

from pydantic import Field

from signoff.tools import ToolError

# With bounded digits and exponents, 9**9**9 overflows at once instead of filling the memory.
EXACT = decimal.Context(prec=50, Emin=-1000, Emax=1000)
BINARY = {
    ast.Add: EXACT.add,
    ast.Sub: EXACT.subtract,
    ast.Mult: EXACT.multiply,
    ast.Div: EXACT.divide,
    ast.Mod: EXACT.remainder,
    ast.Pow: EXACT.power,
}
UNARY = {ast.UAdd: EXACT.plus, ast.USub: EXACT.minus}
GRAMMAR = "Use only numbers, brackets, and + - * / % **."


def calculate(expression: Annotated[str, Field(max_length=300)]) -> str:
    """Calculate an arithmetic expression to 50 digits. Use for any sum, percentage, power or root.

    Args:
        expression: Numbers, brackets, + - * /, % for a remainder and ** for a power, such as "(12.5 + 3) * 2**0.5".
    """
    text = expression.strip().replace("^", "**")

    def value(node: ast.expr) -> Decimal:
        match node:
            case ast.Constant(int() | float()):
                # From the text, since 0.1 has already lost digits as a float.
                return EXACT.plus(Decimal(ast.get_source_segment(text, node) or ""))
            case ast.BinOp(left, operator, right) if type(operator) in BINARY:
                return BINARY[type(operator)](value(left), value(right))
            case ast.UnaryOp(operator, operand) if type(operator) in UNARY:
                return UNARY[type(operator)](value(operand))
        raise ToolError(GRAMMAR)

    try:
        result = value(ast.parse(text, mode="eval").body)
    except SyntaxError:
        raise ToolError(GRAMMAR) from None
    except decimal.Overflow:
        raise ToolError(f"That is too large: the limit is about 10**{EXACT.Emax}.") from None
    except ArithmeticError:
        result = Decimal("NaN")
    if not result.is_finite():
        raise ToolError("That has no value. Look for a division by zero, or a root of a negative number.")
    return str(result)
