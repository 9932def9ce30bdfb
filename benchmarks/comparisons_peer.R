# lmerTest with random slopes on each table in a folder. Beside NAME.csv it writes NAME.txt: p and CPU seconds.
suppressMessages(library(lmerTest))
for (path in list.files(commandArgs(TRUE)[1], "csv$", full.names = TRUE)) {
  viewings <- read.csv(path)
  random <- sapply(c("participant", "stimulus"), function(unit) {
    within <- any(tapply(viewings$level, viewings[[unit]], function(levels) length(unique(levels)) > 1))
    sprintf("(%s | %s)", if (within) "1 + level" else "1", unit)
  })
  seconds <- system.time(gcFirst = FALSE, suppressMessages(suppressWarnings({
    # With two viewers a stimulus, lme4 would refuse the slopes.
    control <- lmerControl(check.nobs.vs.nRE = "ignore")
    p <- coef(summary(lmer(reformulate(c("level", random), "value"), viewings, control = control)))["level", "Pr(>|t|)"]
  })))
  cat(p, seconds[["user.self"]] + seconds[["sys.self"]], file = sub("csv$", "txt", path))
  file.remove(path)
}
