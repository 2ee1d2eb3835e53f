#include "base/text/columns.hpp"

#include <gmock/gmock.h>

namespace harrier {
namespace {

TEST(Columns, CountCellsAndNotBytes) {
  EXPECT_EQ(format_table({{"JOB", "POOL"}, {"日本語", "a\nb"}, {"e\u0301", ""}}),
            "JOB     POOL\n日本語  a b\ne\u0301\n");
  EXPECT_EQ(fit_to_width("日本語", 4), "日… ");
  EXPECT_EQ(fit_to_width("a\xFF", 3), "a\xFF ");
  EXPECT_EQ(fit_to_width("abc", 0), "");
}

}  // namespace
}  // namespace harrier
