<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the release archive of Hive's standalone metastore: only that has the SQL of its lock tables.
     The other jars are those that it expects of a Hadoop installation. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>paimonfs</groupId>
  <artifactId>hive-harness</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <configuration>
          <outputDirectory>${jars}</outputDirectory>
          <artifactItems>
            <artifactItem>
              <groupId>org.apache.hive</groupId>
              <artifactId>hive-standalone-metastore-server</artifactId>
              <version>4.0.1</version>
              <classifier>bin</classifier>
              <type>tar.gz</type>
            </artifactItem>
            <artifactItem>
              <groupId>javax.servlet</groupId>
              <artifactId>javax.servlet-api</artifactId>
              <version>3.1.0</version>
              <outputDirectory>${jars}/lib</outputDirectory>
            </artifactItem>
            <artifactItem>
              <groupId>commons-collections</groupId>
              <artifactId>commons-collections</artifactId>
              <version>3.2.2</version>
              <outputDirectory>${jars}/lib</outputDirectory>
            </artifactItem>
            <artifactItem>
              <groupId>org.apache.httpcomponents</groupId>
              <artifactId>httpclient</artifactId>
              <version>4.5.13</version>
              <outputDirectory>${jars}/lib</outputDirectory>
            </artifactItem>
            <artifactItem>
              <groupId>com.google.code.gson</groupId>
              <artifactId>gson</artifactId>
              <version>2.9.0</version>
              <outputDirectory>${jars}/lib</outputDirectory>
            </artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
