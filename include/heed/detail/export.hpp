#pragma once

// Marks what the headers call in a compiled library. A shared build exports nothing else.
#define HEED_API __attribute__((visibility("default")))
