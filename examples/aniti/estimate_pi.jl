samples = 10_000_000
estimate = 4 * count(_ -> rand()^2 + rand()^2 < 1, 1:samples) / samples
println("pi is about ", estimate)
write("/data/pi.txt", string(estimate))
