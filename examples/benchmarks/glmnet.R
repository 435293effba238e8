# Times cv.glmnet for speed.py. Arguments: the data folder, the rows, the test rows and the columns.
arguments <- commandArgs(trailingOnly = TRUE)
if (!suppressMessages(require(glmnet, quietly = TRUE))) {
  cat('{"skipped": "the R package glmnet is not installed"}\n')
  quit()
}
sizes <- as.integer(arguments[2:4])
read <- function(name, count) {  # the numbers are the last bytes of a .npy file
  path <- file.path(arguments[1], paste0(name, ".npy"))
  file <- file(path, "rb")
  on.exit(close(file))
  seek(file, file.size(path) - 8 * count)
  readBin(file, "double", count)
}
x <- matrix(read("x", sizes[1] * sizes[3]), sizes[1], byrow = TRUE)
y <- read("y", sizes[1])
times <- c()
while (length(times) < 9 && sum(times) < 10) {
  set.seed(0)
  times <- c(times, system.time(fit <- cv.glmnet(x, y, family = "binomial"))[3])
}
status <- if (file.exists("/proc/self/status")) readLines("/proc/self/status") else "VmHWM: 0"
peak <- as.numeric(gsub("\\D", "", grep("VmHWM", status, value = TRUE))) / 1024
test <- matrix(read("x_test", sizes[2] * sizes[3]), sizes[2], byrow = TRUE)
accuracy <- mean((predict(fit, test, s = "lambda.min") > 0) == read("y_test", sizes[2]))
cat(sprintf(
  '{"seconds": %f, "megabytes": %f, "quality": "accuracy %.3f"}\n', min(times), peak, accuracy
))
