# sdcMicro's MDAV on one table. Arguments: the CSV file, k, the numbers and the strata (comma-separated names).
# Strata of under k rows are dropped and scored as suppressed, as sdcMicro would otherwise release them as they are.
suppressMessages(library(sdcMicro))
arguments <- commandArgs(trailingOnly = TRUE)
k <- as.integer(arguments[2])
numbers <- strsplit(arguments[3], ",")[[1]]
strata <- if (length(arguments) > 3) strsplit(arguments[4], ",")[[1]] else character()
table <- read.csv(arguments[1])
stratum <- if (length(strata)) interaction(table[strata], drop = TRUE) else factor(rep(1, nrow(table)))

released <- table[numbers]
released[] <- lapply(released, function(column) rep(mean(column), length(column)))
kept <- stratum %in% names(which(base::table(stratum) >= k))
for (rows in split(which(kept), droplevels(stratum[kept]))) {
  released[rows, ] <- microaggregation(table[rows, numbers], method = "mdav", aggr = k)$mx
}
write.csv(cbind(released, table[setdiff(names(table), numbers)])[kept, ], tempfile(), row.names = FALSE)

of_numbers <- sapply(numbers, function(name) {
  sum((table[[name]] - released[[name]])^2) / sum((table[[name]] - mean(table[[name]]))^2)
})
of_strata <- vapply(strata, function(name) {
  off_mode <- table[[name]] != names(which.max(base::table(table[[name]])))
  sum(off_mode & !kept) / sum(off_mode)
}, numeric(1))
cat(sprintf('{"loss": %.10f}\n', mean(c(of_numbers, of_strata))))
