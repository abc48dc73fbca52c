# Writes the files of this folder, from made-up numbers: Rscript write.R. It needs haven, bit64 and data.table.
set.seed(1)
n <- 24
study <- data.frame(
  y = round(rnorm(n), 2), dose = c(NA, round(runif(n - 1), 2)), visits = c(3L, NA, rpois(n - 2, 20)),
  smoker = c(TRUE, FALSE, NA, runif(n - 3) > 0.5), city = c(NA, rep(c("Z\u00fcrich", "Bern"), length.out = n - 1)),
  arm = factor(c("b", NA, rep(c("a", "b", "c"), length.out = n - 2)), levels = c("c", "b", "a", "unused")),
  grade = ordered(rep(c("low", "high"), each = n / 2), levels = c("low", "high")),
  seen = as.Date("2020-01-01") + c(NA, 2:n), drawn = as.POSIXct("2020-01-01 08:00", tz = "UTC") + 5000 * (1:n),
  stay = as.difftime(round(runif(n, 0, 90), 1), units = "days"), row.names = sprintf("S%02d", 1:n)
)
study$scaled <- scale(rpois(n, 20), center = 20, scale = 4)
write.csv(study, "study.csv", fileEncoding = "UTF-8")
saveRDS(study, "study.rds")
saveRDS(study, "study-v2-xz.rds", version = 2, compress = "xz")
saveRDS(study, "study-ascii.rds", ascii = TRUE)
saveRDS(data.table::as.data.table(study), "study-data-table.rds")
genes <- matrix(rpois(3 * n, 50), 3, dimnames = list(c("TP53", "EGFR", "MYC"), rownames(study)))
genes[1, 1] <- NA
saveRDS(genes, "genes.rds")
write.csv(genes, "genes.csv")
threshold <- 0.05
twice <- function(x) 2 * x
save(threshold, genes, study, twice, file = "workspace.RData")

saveRDS(tibble::tibble(
  key = bit64::as.integer64("9007199254740993") + 0:(n - 1), dose = study$y,
  outcome = haven::labelled(rep(c(0, 1, 1), n / 3), c(Home = 0, Admitted = 1)),
  answer = haven::labelled_spss(rep(c(1, 2, 9, 98), n / 4), c(Yes = 1, No = 2, Refused = 9), na_values = 9, na_range = c(90, 99))
), "haven.rds")
saveRDS(twice, "function.rds")
saveRDS(data.frame(y = 1:n, y = n:1, check.names = FALSE), "same-names.rds")
