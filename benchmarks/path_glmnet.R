# glmnet's side of path.py: reads a folder's arrays, writes the weights there and prints the seconds.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
place <- function(name) file.path(arguments[1], name)
read <- function(name) readBin(place(name), "double", file.size(place(name)) / 8)
y <- factor(read("y"))
if (file.exists(place("rows"))) {
  starts <- read("starts")
  X <- sparseMatrix(read("rows"), p = starts, x = read("values"), dims = c(length(y), length(starts) - 1), index1 = FALSE)
} else {
  X <- matrix(read("values"), length(y))
}
lambdas <- read("lambdas")
glmnet.control(fdev = 0, devmax = 1)  # or it ends the path early
family <- if (nlevels(y) == 2) "binomial" else "multinomial"
run <- function() {
  glmnet(X, y, family, lambda = lambdas, standardize = FALSE, thresh = as.numeric(arguments[2]), maxit = 1e7)
}
seconds <- system.time(fit <- run())[["elapsed"]]
if (seconds < 1) seconds <- min(seconds, system.time(run())[["elapsed"]])
outputs <- if (nlevels(y) == 2) list(coef(fit)) else coef(fit)
entries <- do.call(rbind, lapply(seq_along(outputs), function(k) with(summary(outputs[[k]]), cbind(j - 1, k - 1, i - 1, x))))
writeBin(as.vector(entries), place("weights"))
cat(seconds, "\n")
