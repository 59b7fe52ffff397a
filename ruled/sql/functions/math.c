#include <math.h>

#include "ruled/sql/functions/catalog.h"

static struct value sql_abs(const struct call *call)
{
    struct value x = call->args[0];
    if (x.type == VALUE_FLOAT)
        return value_float(fabs(x.real));
    return wide_of(x) < 0 ? integer_result(call->run, -wide_of(x)) : x;
}

static struct value to_whole(const struct call *call)
{
    struct value x = call->args[0];
    return x.type == VALUE_FLOAT ? whole_result(call->run, call->function->math(x.real)) : x;
}

static struct value sql_round(const struct call *call)
{
    if (!is_given(call, 1))
        return to_whole(call);
    int64_t decimals = int_arg_within(call, 1, -18, 18);
    double x = real_of(call->args[0]), scale = pow(10, (double)llabs(decimals));
    if (decimals < 0)
        return float_result(call->run, round(x / scale) * scale);
    if (is_integer(call->args[0]) || fabs(x * scale) >= 0x1p52)
        return call->args[0];
    return value_float(round(x * scale) / scale + 0.0); /* the addition turns -0.0 into 0.0 */
}

static struct value divide(const struct call *call)
{
    return calculate(call->run, call->function->variant, call->args[0], call->args[1]);
}

static struct value apply(const struct call *call)
{
    return float_result(call->run, call->function->math(real_of(call->args[0])));
}

static struct value sql_power(const struct call *call)
{
    return float_result(call->run, pow(real_of(call->args[0]), real_of(call->args[1])));
}

static struct value sql_fmod(const struct call *call)
{
    return float_result(call->run, fmod(real_of(call->args[0]), real_of(call->args[1])));
}

static double cotangent(double x)
{
    return 1 / tan(x);
}

static double degrees(double x)
{
    return x * 180 / M_PI;
}

static double radians(double x)
{
    return x * M_PI / 180;
}

static struct value sql_sign(const struct call *call)
{
    double x = real_of(call->args[0]);
    return value_int((x > 0) - (x < 0));
}

static struct value sql_atan2(const struct call *call)
{
    return value_float(atan2(real_of(call->args[0]), real_of(call->args[1])));
}

static struct value sql_pi(const struct call *call)
{
    return value_float(M_PI);
}

static struct value remainder_of_numbers(const struct call *call)
{
    return is_integer(call->args[0]) && is_integer(call->args[1]) ? divide(call) : sql_fmod(call);
}

static struct value log_to_base(const struct call *call)
{
    double x = real_of(call->args[1]), base = is_given(call, 0) ? real_of(call->args[0]) : 10;
    if (base <= 0)
        return fail(call->run, "the base must be above 0");
    return float_result(call->run, base == 10 ? log10(x) : log2(x) / log2(base));
}

static const struct function functions[] = {
    {"abs", "number x", sql_abs, "The absolute value.", "abs(-8)", "8"},
    {"ceil", "number x", to_whole, "The nearest integer at or above x.", "ceil(2.2)", "3", .math = ceil},
    {"floor", "number x", to_whole, "The nearest integer at or below x.", "floor(-2.2)", "-3", .math = floor},
    {"round", "number x, int decimals?", sql_round,
     "The nearest integer, or the nearest number with that many decimals. Halves go away from zero.",
     "[round(2.5), round(21.456, 1)]", "[3,21.5]", .math = round},
    {"div", "int x, int y", divide, "The quotient, cut toward zero.", "div(-17, 5)", "-3",
     .variant = QUOTIENT},
    {"mod", "int x, int y", divide, "The remainder, with x's sign.", "mod(-17, 5)", "-2",
     .variant = REMAINDER},
    {"fmod", "number x, number y", sql_fmod, "The remainder, as a float.", "fmod(9.5, 4)", "1.5"},
    {"power", "number x, number y", sql_power, "x to the power y, as a float.", "power(3, 4)", "81.0"},
    {"sqrt", "number x", apply, "The square root.", "sqrt(6.25)", "2.5", .math = sqrt},
    {"exp", "number x", apply, "e to the power x.", "round(exp(1), 3)", "2.718", .math = exp},
    {"log", "number x", apply, "The natural logarithm.", "round(log(20), 3)", "2.996", .math = log},
    {"log2", "number x", apply, "The logarithm to base 2.", "log2(32)", "5.0", .math = log2},
    {"log10", "number x", apply, "The logarithm to base 10.", "log10(1000)", "3.0", .math = log10},
    {"sin", "number radians", apply, "The sine.", "round(sin(1), 3)", "0.841", .math = sin},
    {"cos", "number radians", apply, "The cosine.", "round(cos(1), 3)", "0.54", .math = cos},
    {"tan", "number radians", apply, "The tangent.", "round(tan(1), 3)", "1.557", .math = tan},
    {"asin", "number x", apply, "The inverse sine, in radians.", "round(asin(1), 3)", "1.571", .math = asin},
    {"acos", "number x", apply, "The inverse cosine, in radians.", "round(acos(-1), 3)", "3.142",
     .math = acos},
    {"atan", "number x", apply, "The inverse tangent, in radians.", "round(atan(1), 3)", "0.785",
     .math = atan},
    {"sinh", "number x", apply, "The hyperbolic sine.", "round(sinh(1), 3)", "1.175", .math = sinh},
    {"cosh", "number x", apply, "The hyperbolic cosine.", "round(cosh(1), 3)", "1.543", .math = cosh},
    {"tanh", "number x", apply, "The hyperbolic tangent.", "round(tanh(1), 3)", "0.762", .math = tanh},
    {"asinh", "number x", apply, "The inverse of sinh.", "round(asinh(2), 3)", "1.444", .math = asinh},
    {"acosh", "number x", apply, "The inverse of cosh.", "round(acosh(2), 3)", "1.317", .math = acosh},
    {"atanh", "number x", apply, "The inverse of tanh.", "round(atanh(0.5), 3)", "0.549", .math = atanh},
    {"ceiling", "number x", to_whole, "The same as ceil.", "ceiling(2.2)", "3", STREAM_ROW, .math = ceil},
    {"sign", "number x", sql_sign, "-1, 0 or 1.", "sign(-2.5)", "-1", STREAM_ROW, .is_whole = true},
    {"mod", "number x, number y", remainder_of_numbers, "The remainder, with x's sign.", "mod(9.5, 4)", "1.5",
     STREAM_ROW, .variant = REMAINDER},
    {"pow", "number x, number y", sql_power, "The same as power.", "pow(2, -1)", "0.5", STREAM_ROW},
    {"ln", "number x", apply, "The natural logarithm.", "round(ln(20), 3)", "2.996", STREAM_ROW, .math = log},
    {"log", "number base?, number x", log_to_base, "The logarithm, by default to base 10.",
     "[log(100), log(2, 8)]", "[2,3]", STREAM_ROW},
    {"pi", "", sql_pi, "π.", "pi()", "3.141592653589793", STREAM_ROW},
    {"cot", "number radians", apply, "The cotangent.", "round(cot(1), 3)", "0.642", STREAM_ROW,
     .math = cotangent},
    {"atan2", "number y, number x", sql_atan2, "The angle of the point (x, y), in radians.",
     "round(atan2(1, -1), 3)", "2.356", STREAM_ROW},
    {"degrees", "number radians", apply, "The angle in degrees.", "round(degrees(1), 1)", "57.3", STREAM_ROW,
     .math = degrees},
    {"radians", "number degrees", apply, "The angle in radians.", "round(radians(90), 3)", "1.571",
     STREAM_ROW, .math = radians},
    {0},
};

const struct function_group math_functions = {"Math", functions};
