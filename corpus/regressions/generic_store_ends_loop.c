/* A loop that ends with a store through a pointer of unknown space, and an indirect call that no function fits. */
static int near_count = 3;
static int far_counts[200] = {[199] = 2};
static int *volatile choices[2] = {&near_count, &far_counts[199]};
static void (*volatile never)(long, long);
static void nothing(void) {}
static void (*volatile idle)(void) = nothing;

static void drain(int *count)
{
    while (*count) --*count;
}

int main(void)
{
    drain(choices[0]);
    drain(choices[1]);
    if (never) never(near_count, 2);
    idle();
    return near_count + far_counts[199];
}
