# Writes designs.json: R's model matrices on a small table and on new rows, and R's values for some expressions.
# Run in this folder with `Rscript designs.R`.
library(splines)
set.seed(1)
draw <- function(n, spread) data.frame(
  x = round(5 + spread * runif(n, -1, 1), 2), z = round(rexp(n) + 0.1, 2), k = sample(0:3, n, TRUE),
  a = rep_len(c("hi", "lo", "mid"), n), b = rep_len(c("u", "u", "u", "v", "v", "v"), n)
)
data <- draw(18, 4)
new <- draw(6, 9)
gaps <- expand.grid(p = c(0, 2, NA), q = c(-3, 0, NA), g = c("u", NA), stringsAsFactors = FALSE)

formulas <- c(
  "x + z", "x:z + k + x", "a", "0 + a + b", "x + a - 1", "a * b", "a * x", "a:x", "a/x", "a/b", "a + b %in% a",
  "0 + a:b", "(x + z + a)^2", "x * z * b - x:z:b", "(x + z):a", "factor(k) + relevel(factor(a), ref = 'mid')",
  "I(x > 5) * z", "z:I(x > 5)", "log(z) + sqrt(z):exp(x/5) + abs(x - 5)", "log1p(z) + log2(z) + log10(z) + log(z, 3)",
  "scale(x)", "scale(x, center = FALSE)", "scale(x, scale = FALSE)", "scale(x, center = 2, scale = 3)", "I(scale(x)^2)",
  "poly(x, 4)", "poly(x, degree = 2, raw = T)", "poly(x, 2) * b", "poly(log(z), 2)",
  "bs(x)", "bs(x, df = 6)", "bs(x, knots = c(6, 4), degree = 2)", "0 + bs(x, 5, intercept = TRUE)",
  "bs(x, df = 3, degree = 1)", "ns(x)", "ns(x, 4)", "ns(x, knots = c(3, 5, 6))", "0 + ns(x, df = 4, intercept = TRUE)",
  "ns(x, df = 3, Boundary.knots = c(3, 8))"
)
expressions <- c(
  "-p^2", "2^-p", "2^p^2", "p**2 + 1", "p - q - 1", "p / 2 * q", "q %% 2", "q %/% 2", "-q %% 2 * 3", "p^0",
  "p > q", "p == 2 & q < 0", "p == 2 | q < 0", "p == 0 | p == 2 & q == 0", "!p == 2", "!p > 0 & q < 0", "p & q", "!q",
  "p + 1 > 2", "p %in% c(2, 5)", "p %in% c(0, NA)", "!p %in% 1:3", "q %in% -3:-1", "g == 'u'", "g != 'v'",
  "g %in% c('u', 'w')", "is.na(p)", "is.na(g)", "is.na(p + q)", "ifelse(p > 0, q, 7)", "ifelse(is.na(p), 0, p)",
  "ifelse(q < 0, NA, p)", "ifelse(no = 1, p > 0, 2)", "ifelse(p > 0, 'big', g) == 'u'", "pmin(p, q, 1)", "pmax(p, 1)",
  "(p > 0) + (q < 0)", "as.numeric(p > 0)", "p * TRUE + 1e-1 + 2L"
)

cells <- function(v) {
  text <- if (is.character(v)) paste0('"', v, '"') else sprintf("%.13g", as.numeric(v))
  paste0("[", paste(ifelse(is.na(v), "null", text), collapse = ","), "]")
}
members <- function(keys, values, gap = "\n") paste0("{", paste0(gap, '"', keys, '": ', values, collapse = ","), "}")
frame <- function(d) members(names(d), sapply(d, cells), "")
columns <- function(m) paste0("[", paste(apply(m, 2, cells), collapse = ","), "]")
design <- function(text) {
  fitted <- model.frame(as.formula(paste("~", text)), data)
  spec <- terms(fitted)
  fresh <- suppressWarnings(model.frame(spec, new, xlev = .getXlevels(spec, fitted)))
  members(c("data", "new"), c(columns(model.matrix(spec, fitted)), columns(model.matrix(spec, fresh))), "")
}
# R cannot carry a scale() inside I() over to new rows, so that case spells its constants out.
designs <- sapply(sub("I(scale(x)^2)", "I(((x - mean(data$x)) / sd(data$x))^2)", formulas, fixed = TRUE), design)
values <- sapply(expressions, function(text) cells(eval(str2lang(text), gaps)))
writeLines(members(
  c("source", "data", "new", "gaps", "designs", "expressions"),
  c(cells(R.version.string), frame(data), frame(new), frame(gaps), members(formulas, designs), members(expressions, values))
), "designs.json")
