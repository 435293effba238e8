# Runs one peer for `run_r` in common.py. Arguments: the job, and a file of arrays, each as its two
# sizes followed by its rows. Every job prints lines of numbers.
arguments <- commandArgs(trailingOnly = TRUE)
file <- file(arguments[2], "rb")
arrays <- list()
while (length(shape <- readBin(file, "double", 2))) {
  arrays[[length(arrays) + 1]] <- matrix(readBin(file, "double", prod(shape)), shape[1], byrow = TRUE)
}
close(file)
needs <- function(...) {
  for (name in c(...)) if (!suppressMessages(require(name, character.only = TRUE))) quit()
}
line <- function(...) cat(gsub("NA", "nan", format(c(...), digits = 15, trim = TRUE)), "\n")
timed <- function(run, repeats = 1) {
  times <- c()
  for (i in seq_len(repeats)) {
    start <- Sys.time()
    value <- suppressMessages(suppressWarnings(run()))
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  list(value = value, seconds = min(times))
}
in_turn <- function(count, job) {
  for (at in seq(1, length(arrays), count)) do.call(job, arrays[at:(at + count - 1)])
}
moderated <- function(values, design, tested) {
  fit <- eBayes(lmFit(values, design))
  topTable(fit, tested, number = Inf, sort.by = "none")$P.Value
}

jobs <- list(
  # For each labels, columns and L: the seconds, then each column's set or 0.
  susie = function() {
    needs("susieR")
    timed(function() susie(matrix(rnorm(500), 50), rnorm(50)))  # the first call loads code
    in_turn(3, function(y, x, size) {
      fit <- timed(function() susie(x, c(y), L = min(size, ncol(x))))
      sets <- rep(0, ncol(x))
      for (at in seq_along(fit$value$sets$cs)) sets[fit$value$sets$cs[[at]]] <- at
      line(fit$seconds, sets)
    })
  },
  # For each design (whose last column is tested), columns and whether those are counts: the
  # seconds, then the p-values.
  limma = function() {
    needs("limma", "edgeR")
    in_turn(3, function(design, x, counts) {
      values <- t(x)
      prepare <- function() if (counts) voom(calcNormFactors(DGEList(values)), design) else values
      fit <- timed(function() moderated(prepare(), design, ncol(design)), 3)
      line(fit$seconds, fit$value)
    })
  },
  # For each labels and columns: the p-values of limma, then those of limma with sva.
  sva = function() {
    needs("limma", "sva")
    in_turn(2, function(y, x) {
      design <- cbind(1, c(y))
      set.seed(0)
      capture.output(hidden <- sva(t(x), design, design[, 1]))
      line(moderated(t(x), design, 2))
      line(moderated(t(x), if (hidden$n.sv) cbind(design, hidden$sv) else design, 2))
    })
  },
  # For each labels, columns and new rows: the seconds, then the classes predicted for those.
  glmnet = function() {
    needs("glmnet")
    in_turn(3, function(y, x, new) {
      family <- if (max(y) > 1) "multinomial" else "binomial"
      set.seed(0)
      fit <- timed(function() cv.glmnet(x, c(y), family = family), if (length(x) < 2e6) 2 else 1)
      line(fit$seconds, as.numeric(predict(fit$value, new, s = "lambda.min", type = "class")))
    })
  }
)
invisible(jobs[[arguments[1]]]())
